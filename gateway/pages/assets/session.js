// The person's token, calls that carry it, and whether the inbox is on their screen.

export const token = location.hash.slice(1);
export const framed = parent !== window;
export const byId = (id) => document.getElementById(id);
export const urlOf = (path) => new URL(`../inbox/${path}`, import.meta.url);
export const pause = (seconds) => new Promise((resolve) => setTimeout(resolve, seconds * 1000));
export const backOff = (failures) => pause(Math.min(15, 2 ** failures / 4) * (1 + Math.random()));

// Goes to the widget on the framing page. It is never more than a count or a request to close.
export const tellWidget = (news) => framed && parent.postMessage({ reachInbox: news }, "*");

export const session = { refused: false, heartbeat: 15 };

export function refuse() {
  session.refused = true;
  byId("inbox").hidden = true;
  byId("refused").hidden = false;
  tellWidget({ expired: true });
}

export async function call(path, { json, headers, ...options } = {}) {
  const response = await fetch(urlOf(path), {
    body: json && JSON.stringify(json),
    headers: { Authorization: `Bearer ${token}`, ...headers },
    ...options,
  });
  if (response.status === 401) refuse();
  return response;
}

// Tries until the server gives a verdict. Gives null if that is a refusal.
export async function insist(path, options) {
  for (let failures = 0; ; failures++) {
    try {
      const response = await call(path, options);
      if (response.ok) return response.status === 204 ? {} : await response.json();
      if (response.status < 500 && response.status !== 429) return null;
    } catch {
      // The network is down.
    }
    await backOff(failures);
  }
}

export function flash(id) {
  byId(id).hidden = false;
  pause(6).then(() => (byId(id).hidden = true));
}

// Emits "change". A frame that its widget has closed does not intersect anything.
export const display = Object.assign(new EventTarget(), { showing: false });
let inView = false;

function lookAgain() {
  const showing = inView && document.visibilityState === "visible";
  if (showing === display.showing) return;
  display.showing = showing;
  display.dispatchEvent(new Event("change"));
}

document.addEventListener("visibilitychange", lookAgain);
new IntersectionObserver((entries) => {
  inView = entries.at(-1).isIntersecting;
  lookAgain();
}).observe(document.documentElement);
