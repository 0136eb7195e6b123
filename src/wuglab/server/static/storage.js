// The browser's storage. Where it is blocked or full, as in some frames, a study still runs.

function guarded(name) {
  const attempt = (action) => {
    try {
      return action(window[name]);
    } catch {
      return null;
    }
  };
  return {
    get: (key) => attempt((storage) => JSON.parse(storage.getItem(key))),
    set: (key, value) => attempt((storage) => storage.setItem(key, JSON.stringify(value))),
    remove: (key) => attempt((storage) => storage.removeItem(key)),
    keys: (prefix) => (attempt(Object.keys) ?? []).filter((key) => key.startsWith(prefix)),
  };
}

export const lasting = guarded("localStorage");
export const ofThisTab = guarded("sessionStorage");
export const prefix = `wuglab ${location.pathname} `;

// crypto.randomUUID is missing on a lab's plain-HTTP network.
export function randomToken() {
  const bytes = crypto.getRandomValues(new Uint8Array(16));
  return Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("");
}
