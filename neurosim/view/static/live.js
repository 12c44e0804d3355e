// Entry point of the live page: the part of anywidget's model interface that the page uses, over HTTP.

import { render } from "./page.js";

const POLL_INTERVAL_MS = 200;

class ServerModel {
  pendingCount = 0;
  isClosed = false;

  on(_event, listener) {
    this.listener = listener;
  }

  async send(message) {
    if (message.pause) return postJson(message).catch(console.warn);
    this.pendingCount++;
    for await (const reply of streamReplies(message)) this.emitMessage(reply);
    this.pendingCount--;
  }

  emitMessage(message) {
    this.isClosed ||= message.closed;
    this.listener(message);
  }

  /** Detect changes made in other tabs. A browser allows six connections per host, so no tab keeps one open. */
  async pollStatus() {
    while (!this.isClosed) {
      if (!this.pendingCount && !document.hidden) this.emitMessage(await fetchStatus());
      await new Promise((resolve) => setTimeout(resolve, POLL_INTERVAL_MS));
    }
  }
}

const postJson = (message) => fetch(location.href, { method: "POST", body: JSON.stringify(message) });
const fetchStatus = () =>
  postJson("status")
    .then((response) => response.json())
    .catch(() => ({ closed: true }));

/** Yield the replies to `request`. The last one always has `done`, even if the connection fails. */
async function* streamReplies(request) {
  const finalReply = { id: request.id, done: true };
  try {
    const response = await postJson(request);
    if (!response.ok) return yield { ...finalReply, error: await response.text() };
    for await (const line of readLines(response)) {
      const reply = JSON.parse(line);
      yield reply;
      if (reply.done) return;
    }
  } catch (error) {
    console.warn(error);
  }
  yield { ...finalReply, closed: true };
}

async function* readLines(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let partialLine = "";
  for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
    const lines = (partialLine + chunk.value).split("\n");
    partialLine = lines.pop();
    yield* lines;
  }
}

const model = new ServerModel();
render({ model, el: document.body, hasStartScreen: true });
model.pollStatus();
/** @type {HTMLElement} */ (document.querySelector(".neurosim")).focus();
