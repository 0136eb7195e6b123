// Small helpers for the page, and what its parts share about the run.

// `view` is the server's description of the run. `stopping` ends whatever is on the screen.
export const run = { words: {}, view: null, link: null, stopping: new AbortController() };

export function word(name, values = {}) {
  return run.words[name].replace(/\{(\w+)\}/g, (_, key) => values[key]);
}

// Children that are strings become text, and never markup.
export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

export function escaped(text) {
  return element("p", {}, text).innerHTML.replaceAll('"', "&quot;");
}

export const button = (text, onclick, className = "") =>
  element("button", { onclick, className }, text);
export const prose = (innerHTML) => element("div", { className: "prose", innerHTML });
export const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
export const nextFrame = () => new Promise(requestAnimationFrame);
export const since = (onset, time = performance.now()) =>
  Math.max(0, Math.round(10 * (time - onset)) / 10);
export const inputOf = (event) =>
  ["mouse", "touch", "pen"].includes(event.pointerType) ? event.pointerType : "key";

// A key that is held down, or meant for the browser or a dialog, is no response.
export function isPlainKey(event) {
  const modified = event.ctrlKey || event.metaKey || event.altKey;
  return !modified && !event.repeat && !document.querySelector("dialog[open]");
}

// Covers the task. With nothing to show, it uncovers it.
export function notice(...children) {
  document.querySelector("#notice").replaceChildren(...children);
  document.querySelector("#stage").inert = children.length > 0;
}

// Says why only if the wait is long enough to be noticed.
export async function waitingFor(promise, reason) {
  const say = () => run.stopping.signal.aborted || notice(element("p", {}, word(reason)));
  const timer = setTimeout(say, 400);
  const result = await promise;
  clearTimeout(timer);
  if (!run.stopping.signal.aborted) notice();
  return result;
}

// A jsPsych plugin from an async function of (display, step, place, signal), which gives its data.
export function plugin(name, show) {
  return class {
    static info = {
      name,
      version: "1",
      parameters: { place: { type: jsPsychModule.ParameterType.INT } },
      data: {},
    };

    async trial(display, { place }) {
      const over = new AbortController();
      const stop = () => over.abort();
      run.stopping.signal.addEventListener("abort", stop, { signal: over.signal });
      const data = await show(display, run.view.steps[place], place, over.signal);
      stop();
      return data ?? {};
    }
  };
}
