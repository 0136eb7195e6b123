// The run's steps as a jsPsych timeline. Each step, once it is over, adds the one that follows.

import { lookAhead } from "./ahead.js";
import { Bins, boardPlugin } from "./bins.js";
import { wellFormed } from "./link.js";
import { escaped, run, waitingFor, word } from "./page.js";
import { PairPlugin } from "./pair.js";
import { preload } from "./pictures.js";
import { Piles } from "./piles.js";
import { CalibrationPlugin, SliderPlugin } from "./sliders.js";
import { TrialPlugin, keyName, optionsOf } from "./trial.js";

const PLUGINS = {
  trial: TrialPlugin,
  slider: SliderPlugin,
  calibrate: CalibrationPlugin,
  pair: PairPlugin,
  bins: boardPlugin("wuglab-bins", Bins),
  piles: boardPlugin("wuglab-piles", Piles),
};
const prose = (html) => `<div class="prose">${html}</div>`;
const paragraph = (text, kind = "") => `<p class="${kind}">${escaped(text)}</p>`;

export class Steps {
  timeline = [];
  #note = "";
  #offerFullscreen = true;

  constructor(onConsent) {
    const { steps, criterion } = run.view;
    [this.right, this.asked, this.streak] = criterion;
    this.onConsent = onConsent;
    this.pictures = preload();
    let total = 0;
    this.before = steps.map((step) => {
      total += step.board?.pins.length ?? 1;
      return total - (step.board?.pins.length ?? 1);
    });
    this.total = total;
  }

  async add(place) {
    const { steps, settings } = run.view;
    while (steps[place]?.type === "check") place = await this.#check(steps[place], place);
    const step = steps[place];
    if (!step || run.link.state.exit || run.stopping.signal.aborted) return;
    document.querySelector("progress").value = this.before[place] / this.total;
    if (["trial", "slider", "board"].includes(step.type)) await waitingFor(this.pictures, "loading");
    const windowed = document.fullscreenEnabled && !document.fullscreenElement;
    if (settings.fullscreen && windowed && place && (this.#offerFullscreen || step.type === "page")) {
      this.#offerFullscreen = false;
      this.timeline.push({
        type: jsPsychFullscreen,
        message: prose(run.view.fullscreen_html),
        button_label: escaped(word("continue")),
        delay_after: 400,
      });
    }
    if (step.type === "page") lookAhead(place);
    const { finish = () => place + 1, ...node } = this.#node(step, place);
    const on_finish = async (data) => {
      if (run.stopping.signal.aborted) return;
      const next = await finish(data);
      await this.add(step.waits ? await this.#serversNext() : next);
    };
    this.timeline.push({ ...node, on_finish });
  }

  #node(step, place) {
    if (step.type === "consent" || step.type === "page") return this.#page(step, place);
    if (step.form) return this.#form(step, place);
    const kind = step.type !== "board" ? step.type : step.board.free ? "piles" : "bins";
    const finish = ({ right }) => {
      if (step.counted && step.task === "classify") {
        this.asked += 1;
        this.right += right;
      }
      return place + 1;
    };
    return { type: PLUGINS[kind], place, finish };
  }

  #page(step, place) {
    const consent = step.type === "consent";
    const names = consent ? ["agree", "decline"] : step.back ? ["continue", "back"] : ["continue"];
    const [right, count] = (step.shows_score && run.link.state.score) || [];
    const keys = step.keys_of ? optionsOf({ task: step.keys_of }).filter(({ key }) => key) : [];
    const listed = keys.map(({ key, text }) => `${keyName(key)} = ${text}`).join(", ");
    const parts = [
      this.#takeNote(),
      count ? paragraph(word("score", { right, count }), "note") : "",
      step.html,
      listed && paragraph(word("keys_page", { keys: listed })),
    ];
    return {
      type: jsPsychHtmlButtonResponse,
      stimulus: prose(parts.join("")),
      choices: names.map((name) => word(name)),
      button_layout: "flex",
      button_html: (text, n) => `<button class="${n ? "" : "main"}">${escaped(text)}</button>`,
      // Consent must not be one stray key away.
      on_load: () => consent || document.querySelector("#stage .main").focus({ preventScroll: true }),
      finish: ({ response, rt }) => {
        run.link.record("answer", { step: place, choice: response, rt_ms: rt });
        if (consent && response) return this.#serversNext();
        if (consent) this.onConsent();
        return response ? place - 1 : place + 1;
      },
    };
  }

  #form(step, place) {
    return {
      type: jsPsychSurveyHtmlForm,
      preamble: prose(this.#takeNote() + step.html),
      html: step.form,
      button_label: escaped(word("continue")),
      finish: async ({ response, rt }) => {
        const answers = step.choices.map((chosen, n) =>
          response[n] === undefined ? null : chosen ? Number(response[n]) : wellFormed(response[n]),
        );
        run.link.record("answer", { step: place, answers, rt_ms: rt });
        if (step.type !== "quiz") return place + 1;
        const next = await this.#serversNext();
        if (next <= place) this.#note = paragraph(word("quiz_again"), "note");
        return next;
      },
    };
  }

  #takeNote() {
    const note = this.#note;
    this.#note = "";
    return note;
  }

  // The server applies the same rule to the same responses, and refuses any other next step.
  async #check(step, place) {
    run.link.record("answer", { step: place });
    this.streak = this.right / this.asked >= step.accuracy ? this.streak + 1 : 0;
    const over = this.streak === step.blocks || place + 1 === step.skip_to;
    this.right = this.asked = 0;
    if (over || step.waits) this.streak = 0;
    return step.waits ? this.#serversNext() : over ? step.skip_to : place + 1;
  }

  async #serversNext() {
    await waitingFor(run.link.flush(), "saving");
    return run.link.state.step;
  }
}
