// The request queue to Python. The transport is anywidget's model, or a host's object with the same interface.

const TYPED_ARRAYS = {
  float64: Float64Array,
  float32: Float32Array,
  int32: Int32Array,
  int8: Int8Array,
  uint8: Uint8Array,
};
const COALESCED_ACTIONS = ["refresh", "seek"]; // a new request replaces a queued one with the same action
const OUTDATED_REVISION = "outdated"; // differs from every revision that Python computes

export function decodeBase64(base64) {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let index = 0; index < text.length; index++) bytes[index] = text.charCodeAt(index);
  return bytes;
}

/** Return a copy of `value` in which each `{ dtype, bytes }` object is a typed array. */
export function deserializeArrays(value) {
  if (value?.dtype) return new TYPED_ARRAYS[value.dtype](decodeBase64(value.bytes).buffer);
  if (Array.isArray(value)) return value.map(deserializeArrays);
  if (value?.constructor !== Object) return value;
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, deserializeArrays(item)]));
}

/** Sends one request at a time. A request is an action of presenter.py with its arguments. */
export class Connection {
  queue = [];
  activeRequest = null;
  revision = null; // of the debugger's state in the last reply
  externalChangeCount = 0; // how often another tab or a notebook cell has changed that state

  /** `page` provides `getViewState`, `setBusy` and `handleReply`. */
  constructor(model, page) {
    this.model = model;
    this.page = page;
    model.on("msg:custom", (message) => this.handleMessage(message));
  }

  /** Resolve with the final reply, or with `{}` if the request is removed from the queue before it is sent. */
  sendRequest(action, ...args) {
    return this.sendRequestAsOf(this.externalChangeCount, action, ...args);
  }

  /** As `sendRequest`, for a request based on what the page showed when `externalChangeCount` was `baseline`. */
  sendRequestAsOf(baseline, action, ...args) {
    if (COALESCED_ACTIONS.includes(action)) this.cancelQueuedRequest(action);
    return new Promise((resolve) => {
      this.queue.push({ action, args, baseline, resolve, id: Math.random().toString(36) });
      this.sendNextRequest();
    });
  }

  interruptActiveRequest() {
    this.cancelQueuedRequest("play");
    if (!this.activeRequest) return;
    this.activeRequest.isInterrupted = true;
    this.model.send({ pause: this.activeRequest.id });
  }

  cancelQueuedRequest(action) {
    const index = this.queue.findIndex((request) => request.action === action);
    if (index >= 0) this.queue.splice(index, 1)[0].resolve({});
  }

  sendNextRequest() {
    this.page.setBusy(Boolean(this.activeRequest || this.queue.length));
    if (this.activeRequest || !this.queue.length) return;
    const { id, action, args, baseline } = (this.activeRequest = this.queue.shift());
    const revision = baseline === this.externalChangeCount ? this.revision : OUTDATED_REVISION;
    this.model.send({ id, action, arguments: args, view: { ...this.page.getViewState(), revision } });
  }

  handleMessage(message) {
    if (message.unresponsive || message.received) return this.page.setUnresponsive(message.unresponsive);
    if (message.stale) this.sendRequest("refresh");
    const request = this.activeRequest;
    if (!request) return this.handleStatus(message);
    if (message.id !== request.id) return; // a reply to another view of the same widget
    // Python ignores a pause that arrives before the request has started, so send it again.
    if (request.isInterrupted && !message.done) return this.model.send({ pause: request.id });
    const reply = deserializeArrays(message);
    if (reply.done) this.activeRequest = null;
    if (reply.outdated) this.externalChangeCount++;
    this.revision = reply.revision ?? this.revision;
    this.page.handleReply(reply);
    if (reply.done) request.resolve(reply);
    this.sendNextRequest();
  }

  /** Synchronize with `get_status` of presenter.py, or with a reply to another view of the same widget. */
  handleStatus({ revision, frame, scene_key: sceneKey, closed }) {
    if (closed) this.page.handleReply({ closed });
    else if (sceneKey) {
      this.revision = OUTDATED_REVISION; // refresh afterwards, even if the move ends where it began
      if (sceneKey === this.page.scene?.key) this.page.handleReply({ frame: deserializeArrays(frame) });
    } else if (revision && revision !== this.revision) this.sendRequest("refresh");
  }
}
