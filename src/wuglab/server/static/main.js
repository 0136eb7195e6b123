// From arriving to leaving.

import { Link, ask, deliverLeftovers } from "./link.js";
import { button, element, notice, prose, run, word } from "./page.js";
import { lasting, ofThisTab, prefix, randomToken } from "./storage.js";
import { Steps } from "./timeline.js";

const VISITOR = `${prefix}visitor ${location.search}`;
const MOST_NOTES = 300; // of each kind
const parameters = Object.fromEntries(new URLSearchParams(location.search));
// With a bare address, one person after another may be using this browser.
const inLabRoom = !location.search;
const header = document.querySelector("header");
const say = (text) => element("p", {}, text);

function showConnection(offline) {
  document.querySelector("#connection").textContent = offline ? word("offline") : "";
}

async function visitor() {
  let known = ofThisTab.get(VISITOR);
  if (!known && !parameters.pilot && (known = lasting.get(VISITOR)) && inLabRoom) {
    known = await new Promise((resolve) => {
      const choices = [
        button(word("resume"), () => resolve(known), "main"),
        button(word("start_anew"), () => resolve(null)),
      ];
      notice(say(word("unfinished")), element("div", { className: "buttons" }, ...choices));
    });
  }
  known ??= randomToken();
  ofThisTab.set(VISITOR, known);
  lasting.set(VISITOR, known);
  return known;
}

function watchTheBrowser(resumed) {
  const counts = {};
  const note = (what, detail) => {
    counts[what] = (counts[what] ?? 0) + 1;
    if (counts[what] <= MOST_NOTES) run.link.log(what, detail);
  };
  const viewport = () => ({ width: innerWidth, height: innerHeight, ratio: devicePixelRatio });
  const listen = (name, handler) => addEventListener(name, handler, { signal: run.stopping.signal });
  let resizing;
  if (resumed) note("resume");
  note("screen", { ...viewport(), touch: navigator.maxTouchPoints, agent: navigator.userAgent });
  listen("blur", () => note("blur"));
  listen("focus", () => note("focus"));
  listen("fullscreenchange", () => note("fullscreen", String(Boolean(document.fullscreenElement))));
  listen("error", ({ message, lineno }) => note("error", `${message} (line ${lineno})`));
  listen("unhandledrejection", ({ reason }) => note("error", String(reason)));
  listen("resize", () => {
    clearTimeout(resizing);
    resizing = setTimeout(() => note("resize", viewport()), 500);
  });
  offerWithdrawal();
}

function offerWithdrawal() {
  const leave = () => {
    dialog.close();
    run.link.record("withdraw");
    run.stopping.abort();
  };
  const choices = [button(word("stay"), () => dialog.close(), "main"), button(word("withdraw"), leave)];
  const row = element("div", { className: "buttons" }, ...choices);
  const dialog = element("dialog", {}, say(word("withdraw_question")), row);
  document.body.append(dialog);
  const opener = document.querySelector("#withdraw");
  opener.textContent = word("withdraw");
  opener.onclick = () => dialog.showModal();
  dialog.onclose = () => opener.blur();
  run.stopping.signal.addEventListener("abort", () => dialog.close());
  header.hidden = false;
}

function farewell({ name, html, code, redirect, form }) {
  const parts = [prose(html)];
  if (code) parts.push(element("p", { className: "code" }, `${word("code")}: `, element("b", {}, code)));
  if (form) {
    const fields = Object.entries(form.fields).map(([name, value]) =>
      element("input", { type: "hidden", name, value }),
    );
    const submit = button(word("leave"), null, "main");
    parts.push(element("form", { method: "post", action: form.action }, ...fields, submit));
  } else if (redirect) {
    parts.push(element("a", { className: "main", href: redirect, target: "_top" }, word("leave")));
  } else if (inLabRoom && !code) {
    const next = () => {
      ofThisTab.remove(VISITOR);
      location.reload();
    };
    parts.push(button(word("start_anew"), next, "quiet"));
  }
  if (inLabRoom && lasting.get(VISITOR) === ofThisTab.get(VISITOR)) lasting.remove(VISITOR);
  lasting.remove(`${prefix}showing ${run.link.key}`);
  if (document.fullscreenElement) document.exitFullscreen();
  header.hidden = true;
  document.title = word("title");
  document.body.dataset.exit = name;
  notice(...parts);
}

function useWords(words) {
  run.words = words;
  document.title = words.title;
  document.documentElement.lang = words.language;
}

async function takePart() {
  const steps = new Steps(() => watchTheBrowser(false));
  const jsPsych = initJsPsych({ display_element: "stage", on_trial_start: () => scrollTo(0, 0) });
  const stopped = new Promise((resolve) => run.stopping.signal.addEventListener("abort", resolve));
  const going = async () => {
    await steps.add(run.view.step);
    if (steps.timeline.length) await jsPsych.run(steps.timeline);
  };
  if (run.view.step) {
    watchTheBrowser(true);
    await run.link.flush(); // the pause may have been too long
  }
  notice();
  if (!run.stopping.signal.aborted) await Promise.race([going(), stopped]);
  run.stopping.abort();
}

async function main() {
  const study = await ask("study");
  useWords(study.words);
  notice(say(word("loading")));
  await deliverLeftovers();
  const link = (run.link = new Link({
    onTrouble: showConnection,
    // The last trial's feedback may still be showing when the run is complete.
    onState: ({ exit }) => exit && exit.name !== "complete" && run.stopping.abort(),
    onHalt: halt,
  }));
  addEventListener("beforeunload", (event) => link.events.length && event.preventDefault());
  const joined = await link.join({
    visitor: await visitor(),
    link: Object.fromEntries(Object.entries(parameters).filter(([, text]) => text.length <= 500)),
    screen: [screen.width, screen.height],
    touch_only: !matchMedia("(any-pointer: fine)").matches,
  });
  if (joined.error === "preview") return notice(prose(study.consent), say(word("preview")));
  if (joined.error) return notice(say(joined.message));
  run.view = await link.get("run");
  if (run.view.error) return halt("elsewhere");
  useWords(run.view.words);
  if (!run.view.exit) await takePart();
  document.querySelector("#stage").hidden = true;
  notice(say(word("saving")));
  await link.flush(true);
  if (link.state.exit) farewell(link.state.exit);
  else halt("broken");
}

function halt(reason) {
  run.stopping.abort();
  header.hidden = document.querySelector("#stage").hidden = true;
  // After whatever the stopped task says on its way out.
  setTimeout(() => notice(say(word(reason))));
}

main().catch((error) => {
  if (run.link?.key) run.link.log("error", String(error?.stack ?? error));
  halt("broken");
});
