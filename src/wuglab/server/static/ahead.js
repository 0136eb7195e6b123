// An adaptive trial's item for each response to the trial before, fetched during that trial.

import { run } from "./page.js";

const fetched = new Map();

export function optionsAhead(place) {
  if (!fetched.has(place)) fetched.set(place, ask(place));
  return fetched.get(place);
}

// For the trial after this step, if that one adapts.
export function lookAhead(place) {
  const { steps } = run.view;
  let next = place + 1;
  while (steps[next]?.type === "page" && steps[place].pool) next++;
  const { pool } = steps[next] ?? {};
  if (pool && (steps[place].type === "page" || steps[place].pool === pool)) optionsAhead(next);
}

async function ask(place) {
  await run.link.flush();
  const options = await run.link.get(`ahead/${place}`);
  // The run has ended, or moved to another tab, and the next reply will say which.
  if (options.error) await run.link.flush(true).then(() => new Promise(() => {}));
  return options;
}
