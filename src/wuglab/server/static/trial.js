// One picture, and perhaps a response and feedback.

import { lookAhead, optionsAhead } from "./ahead.js";
import { decoded, picturesOf } from "./pictures.js";
import { element, inputOf, isPlainKey, nextFrame, pause, plugin } from "./page.js";
import { run, since, waitingFor, word } from "./page.js";
import { lasting, prefix } from "./storage.js";

// From left to right. A choice of null only moves on.
export function optionsOf({ task, first }) {
  const { categories, sides, two_sides, settings } = run.view;
  if (task === "observe" || first) return [{ choice: null, text: word("continue"), key: " " }];
  if (task === "classify") {
    return sides.map((choice, n) => ({ choice, text: categories[choice], key: settings.keys[n] }));
  }
  const keys = [settings.keys[0], settings.keys.at(-1)];
  const names = ["same", "different"];
  return two_sides.map((choice, n) => ({ choice, text: word(names[choice]), key: keys[n] }));
}

export const keyName = (key) => (key === " " ? word("space") : key.toUpperCase());

export function frameFor(picture) {
  const { settings, pixels_per_cm } = run.view;
  if (settings.size_cm) picture.style.width = `${settings.size_cm * pixels_per_cm}px`;
  return element("div", { className: settings.size_cm ? "picture exact" : "picture" }, picture);
}

function promptOf(step) {
  if (step.task === "observe") return word("observe", { category: run.view.categories[step.label] });
  return word(step.first ? "first_one_back" : step.task.replace("-", "_"));
}

function response(options, buttons, onset, deadline, signal) {
  return new Promise((resolve) => {
    const give = (place, time, input) => {
      const rt_ms = since(onset, time);
      if (time < onset || rt_ms > deadline) return;
      resolve({ choice: options[place].choice, rt_ms, input });
    };
    const onKey = (event) => {
      const place = options.findIndex(({ key }) => key === event.key?.toLowerCase());
      if (place < 0 || !isPlainKey(event)) return;
      event.preventDefault();
      give(place, event.timeStamp, "key");
    };
    addEventListener("keydown", onKey, { signal });
    buttons.forEach((each, place) => {
      // Timed at the press, and taken at the release, which would otherwise hit the next screen.
      let press;
      each.onpointerdown = (event) => (press = event);
      each.onclick = (event) => {
        const cause = event.detail ? press : event;
        if (cause) give(place, cause.timeStamp, inputOf(cause));
      };
    });
    if (deadline) pause(deadline - since(onset)).then(() => resolve({ choice: null }));
  });
}

export const TrialPlugin = plugin("wuglab-trial", async (display, step, place, signal) => {
  const { settings } = run.view;
  const showing = `${prefix}showing ${run.link.key}`;
  if (step.task === "observe" && lasting.get(showing) === place) {
    // Its label was on the screen when the page was left, and must not be taught twice.
    run.link.log("interrupted");
    return run.link.record("answer", { step: place });
  }
  const blank = pause(settings.blank_ms);
  const options = optionsOf(step);
  const buttons = options.map(({ text, key }) =>
    element("button", { className: "option" }, text, element("kbd", {}, key ? keyName(key) : "")),
  );
  const prompt = element("p", { className: "prompt", role: "status" });
  const frame = element("div", { className: "picture" });
  const row = element("div", { className: "buttons" }, ...buttons);
  const scene = element("div", { className: "trial" }, frame, prompt, row);
  display.append(scene);

  if (step.pool) {
    const picks = await waitingFor(optionsAhead(place), "loading");
    Object.assign(step, picks.at(run.view.branch));
    lookAhead(place);
  }
  const picture = await decoded((await picturesOf(step.pool ?? "trials"))[step.item]);
  await blank;
  const onset = await nextFrame();
  if (signal.aborted) return;
  frame.replaceWith(frameFor(picture));
  prompt.textContent = promptOf(step);
  scene.dataset.open = place;
  if (step.task === "observe") lasting.set(showing, place);
  if (settings.stimulus_ms) pause(settings.stimulus_ms).then(() => (picture.hidden = true));

  const answer = await response(options, buttons, onset, step.deadline_ms, signal);
  delete scene.dataset.open;
  // Before the feedback, so that a reload can never show this trial again with its answer known.
  run.link.record("answer", { step: place, card: step.card, ...answer });
  run.view.branch = answer.choice ?? -1;
  const late = answer.rt_ms === undefined;
  const told = step.label !== undefined && step.task !== "observe";
  if (told || late) {
    const category = options.find(({ choice }) => choice === step.label)?.text;
    const verdict = answer.choice === step.label ? "right" : "wrong";
    const parts = [late && word("late"), told && word(verdict, { category })];
    prompt.textContent = parts.filter(Boolean).join(". ");
    prompt.classList.add(verdict);
    buttons[options.findIndex(({ choice }) => choice === answer.choice)]?.classList.add("chosen");
    await pause(settings.feedback_ms);
  }
  return { right: answer.choice === step.label };
});
