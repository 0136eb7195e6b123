// Keeps the server's view of the study up to date. The secret travels in a header, and in no address.

import { ofThisTab, prefix } from "./storage.js";

const REFRESH_MS = 3000;
const KEY = `${prefix}secret`;
const [main, signIn, trouble, find] = ["main", "#sign-in", "#trouble", "#find"].map((each) =>
  document.querySelector(each),
);
let secret = location.hash.slice(1) || ofThisTab.get(KEY);
let pool = "people";
let shown = "";
history.replaceState(null, "", location.pathname);

function complain(text) {
  trouble.textContent = text;
  trouble.hidden = !text;
}

async function ask(path, body) {
  const query = new URLSearchParams({ pool, find: find.value });
  const headers = { Authorization: `Bearer ${secret}`, "Content-Type": "application/json" };
  const options = body ? { method: "POST", body: JSON.stringify(body) } : {};
  try {
    const response = await fetch(`dashboard/${path}?${query}`, { headers, ...options });
    if (response.status === 401) secret = null;
    complain(response.ok ? "" : (await response.json()).message);
    return response.ok ? response : null;
  } catch {
    complain("The server does not answer. What you see may be out of date.");
    return null;
  }
}

async function refresh() {
  const html = secret && (await (await ask("view"))?.text());
  ofThisTab.set(KEY, secret);
  signIn.hidden = Boolean(secret);
  find.hidden = main.hidden = !secret;
  // Not while someone is copying an id.
  if (!html || html === shown || (getSelection().toString() && document.activeElement !== find)) return;
  const focused = document.activeElement.id;
  main.innerHTML = shown = html;
  document.getElementById(focused)?.focus({ preventScroll: true });
}

async function download(name) {
  const file = await (await ask(name))?.blob();
  if (!file) return;
  const href = URL.createObjectURL(file);
  Object.assign(document.createElement("a"), { href, download: `${pool}-${name}` }).click();
}

main.onclick = async ({ target: { dataset } }) => {
  if (dataset.download) return download(dataset.download);
  if (dataset.include) await ask("exclude", { run: Number(dataset.include), reason: null });
  else if (dataset.exclude) {
    const reason = prompt("Why? The responses are kept, and the place is freed.");
    if (reason !== null) {
      await ask("exclude", { run: Number(dataset.exclude), reason: reason || "no reason given" });
    }
  } else if (dataset.pool) pool = dataset.pool;
  else return;
  getSelection().removeAllRanges();
  refresh();
};
signIn.onsubmit = (event) => {
  event.preventDefault();
  secret = signIn.secret.value.trim();
  refresh();
};
find.oninput = refresh;
setInterval(() => document.hidden || refresh(), REFRESH_MS);
refresh();
