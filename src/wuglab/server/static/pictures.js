// A run's pictures. All that it can need are fetched before the first is shown.

import { run } from "./page.js";

const groups = new Map();

// `group` is "trials", an adaptive phase's pool, or the place of a step that has pictures of its own.
export function picturesOf(group) {
  if (!groups.has(group)) groups.set(group, fetched(group));
  return groups.get(group);
}

export function preload() {
  const own = run.view.steps.flatMap((step, place) =>
    ["slider", "board"].includes(step.type) && place >= run.view.step ? [place] : [],
  );
  return Promise.all([...Object.keys(run.view.pictures), ...own].map(picturesOf));
}

async function fetched(group) {
  const step = run.view.steps[group];
  const count = step ? (step.stops ?? step.board.pins.length) : run.view.pictures[group];
  const sources = [];
  while (sources.length < count) {
    const more = await run.link.get(`pictures/${group}?first=${sources.length}`);
    // The run has ended, or moved to another tab, and the next reply will say which.
    if (more.error) await run.link.flush(true).then(() => new Promise(() => {}));
    sources.push(...more);
  }
  return sources;
}

export async function decoded(src) {
  const picture = Object.assign(new Image(), { src, alt: "", draggable: false });
  await picture.decode();
  return picture;
}
