// The two steps that are answered with a slider.

import { decoded, picturesOf } from "./pictures.js";
import { button, element, inputOf, nextFrame, plugin, run, since, word } from "./page.js";
import { frameFor } from "./trial.js";

const BANK_CARD_CM = 8.56;

// It cannot be confirmed until it has been touched, so that its start is never taken for an answer.
async function setting(display, question, range, shown, show) {
  const slider = element("input", { type: "range", ariaLabel: question, ...range });
  const done = button(word("continue"), null, "main");
  let input;
  done.disabled = true;
  slider.onpointerdown = slider.onkeydown = (event) => (input = inputOf(event));
  slider.oninput = () => {
    done.disabled = false;
    show(slider.valueAsNumber);
  };
  slider.addEventListener("keydown", ({ key }) => key === "Enter" && done.click());
  show(range.value);
  const onset = await nextFrame();
  const prompt = element("p", { className: "prompt" }, question);
  display.append(element("div", { className: "trial" }, shown, prompt, slider, done));
  slider.focus();
  const { timeStamp } = await new Promise((resolve) => (done.onclick = resolve));
  return [slider.valueAsNumber, { rt_ms: since(onset, timeStamp), input }];
}

export const SliderPlugin = plugin("wuglab-slider", async (display, step, place) => {
  const pictures = await Promise.all((await picturesOf(place)).map(decoded));
  const [category, other] = step.asked.map((each) => run.view.categories[each]);
  const holder = element("div");
  const show = (stop) => holder.replaceChildren(frameFor(pictures[stop]));
  const range = { min: 0, max: step.stops - 1, value: step.start };
  const question = word(step.judge, { category, other });
  const [choice, timing] = await setting(display, question, range, holder, show);
  run.link.record("answer", { step: place, choice, ...timing });
});

export const CalibrationPlugin = plugin("wuglab-calibration", async (display, _step, place) => {
  const outline = element("div", { className: "bank-card" });
  const holder = element("div", { className: "picture exact" }, outline);
  const show = (pixels) => (outline.style.width = `${pixels}px`);
  const range = { min: 150, max: 700, value: 280 };
  const [pixels, timing] = await setting(display, word("calibrate"), range, holder, show);
  run.view.pixels_per_cm = pixels / BANK_CARD_CM;
  run.link.record("answer", { step: place, value: run.view.pixels_per_cm, ...timing });
});
