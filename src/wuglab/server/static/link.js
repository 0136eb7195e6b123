// The line to the server. An event is kept in the browser until the server has stored it.

import { pause } from "./page.js";
import { lasting, prefix, randomToken } from "./storage.js";

const OUTBOXES = `${prefix}outbox `;
const EVENTS_AT_ONCE = 25;
const HEARTBEAT_MS = 10_000;
const TIMEOUT_MS = 20_000;

// Tries until the server gives a verdict. A refusal has an `error`.
export async function ask(path, { body, token = "", onTrouble = () => {} } = {}) {
  for (let attempt = 0; ; attempt++) {
    try {
      const response = await fetch(`api/${path}`, {
        method: body ? "POST" : "GET",
        headers: { "Content-Type": "application/json", Authorization: `Bearer ${token}` },
        body: body && JSON.stringify(body),
        signal: AbortSignal.timeout(TIMEOUT_MS * (1 + attempt)),
      });
      // A proxy's or a hotel's own page is not JSON, and so counts as an outage.
      const reply = await response.json();
      if (response.ok || (reply.error && response.status < 500 && response.status !== 429)) {
        onTrouble(false);
        return reply;
      }
    } catch {
      // Tried again below.
    }
    onTrouble(attempt > 0);
    await pause(Math.min(3000, 250 * 2 ** attempt) * (0.5 + Math.random() / 2));
  }
}

// Sends one batch, and takes from `events` those that the server has.
async function deliver(events, options) {
  const body = { events: events.slice(0, EVENTS_AT_ONCE) };
  const reply = await ask("events", { ...options, body });
  if (!reply.error || reply.error === "replayed") {
    while (events[0]?.seq <= reply.stored) events.shift();
  }
  return reply;
}

// What earlier pages left unsent goes first, under their own tokens.
export async function deliverLeftovers(onTrouble) {
  for (const name of lasting.keys(OUTBOXES)) {
    const { token, events } = lasting.get(name) ?? { events: [] };
    const last = events.at(-1)?.seq;
    while (events.length) {
      const { error } = await deliver(events, { token, onTrouble });
      if (error && error !== "replayed") break;
    }
    // Its tab may still be open, and have added more.
    if (!events.length && lasting.get(name)?.events.at(-1)?.seq === last) lasting.remove(name);
  }
}

export class Link {
  token = randomToken();
  events = [];
  #sending = null;
  #halted = false;

  // The handlers are onTrouble(offline), onState(state) and onHalt(reason).
  constructor(handlers) {
    Object.assign(this, handlers);
  }

  get(path) {
    return ask(path, { token: this.token });
  }

  async join(details) {
    const body = { ...details, token: this.token };
    const reply = await ask("join", { body, onTrouble: this.onTrouble });
    if (reply.error) return reply;
    this.key = reply.key;
    this.state = reply;
    this.last = reply.stored;
    this.clockError = reply.now - Date.now();
    for (const name of lasting.keys(OUTBOXES)) {
      const { key, events } = lasting.get(name) ?? {};
      if (key !== this.key) continue;
      for (const event of events) this.log("unsent", event);
      lasting.remove(name);
    }
    const heartbeat = setInterval(() => {
      if (this.state.exit) clearInterval(heartbeat);
      else this.flush(true);
    }, HEARTBEAT_MS);
    return reply;
  }

  record(kind, fields = {}) {
    if (this.#halted) return;
    const at = Date.now() + Math.round(this.clockError);
    this.events.push({ seq: ++this.last, kind, at, ...fields });
    this.#keep();
    this.flush();
  }

  log(what, detail) {
    const text = typeof detail === "object" ? JSON.stringify(detail) : detail;
    this.record("log", { what, detail: text && wellFormed(text.slice(0, 4900)) });
  }

  // Resolves once everything is stored, with `state` up to date.
  flush(evenIfEmpty = false) {
    if (!this.#sending && (this.events.length || evenIfEmpty)) this.#sending = this.#send();
    return this.#sending;
  }

  async #send() {
    let reply;
    do {
      reply = await deliver(this.events, { token: this.token, onTrouble: this.onTrouble });
      if (reply.error === "token") return this.#halt("elsewhere");
      if (reply.error && reply.error !== "replayed") await this.#salvage(reply);
      this.#keep();
    } while (this.events.length || reply.error);
    this.#sending = null;
    this.state = reply;
    this.onState(reply);
  }

  // What the server will not take as responses, it is given as notes. Nothing is thrown away.
  async #salvage(refusal) {
    const state = await ask("events", { token: this.token, body: { events: [] } });
    if (state.error) return this.#halt("elsewhere");
    const refused = this.events.splice(0);
    this.last = state.stored;
    const onlyNotes = refused.every((event) => event.kind === "log");
    if (!onlyNotes) for (const event of refused) this.log("unsent", event);
    if (state.exit) return;
    this.log("refused", refusal.message);
    while (this.events.length && !(await deliver(this.events, { token: this.token })).error);
    this.#keep();
    return this.#halt("broken");
  }

  #halt(reason) {
    this.#halted = true;
    this.onHalt(reason);
    return new Promise(() => {});
  }

  #keep() {
    const { token, key, events } = this;
    if (events.length) lasting.set(OUTBOXES + token, { token, key, events });
    else lasting.remove(OUTBOXES + token);
  }
}

// Half of a surrogate pair is not valid in JSON text.
export const wellFormed = (text) => new TextDecoder().decode(new TextEncoder().encode(text));
