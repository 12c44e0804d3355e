// Entry point of the notebook widget. anywidget provides the model.

import { render } from "./page.js";

const KERNEL_TIMEOUT_MS = 3000;

/** Return a model that reports `unresponsive` if the kernel does not acknowledge a request in time. */
function monitorKernel(model) {
  let [listener, timer] = [null, null];
  return {
    on(event, callback) {
      listener = callback;
      model.on(event, (message) => {
        clearTimeout(timer);
        timer = null;
        listener(message);
      });
    },
    send(message) {
      if (!message.pause) timer ??= setTimeout(() => listener({ unresponsive: true }), KERNEL_TIMEOUT_MS);
      model.send(message);
    },
  };
}

export default { render: ({ model, el }) => render({ model: monitorKernel(model), el }) };
