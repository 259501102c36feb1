// Delivered: this browser has the message. Opened: it has stayed on screen long enough to be seen.

import { display, insist } from "./session.js";

const SECONDS_TO_BE_SEEN = 1.2;
const MOST_IN_A_REPORT = 200;

const waiting = { delivered: [], opened: [] };
const watched = new Map();

export function report(event_type, id) {
  const ids = waiting[event_type];
  if (ids.push(id) > 1) return;
  setTimeout(() => {
    while (ids.length) {
      insist("seen", { method: "POST", json: { event_type, ids: ids.splice(0, MOST_IN_A_REPORT) } });
    }
  });
}

export function whenSeen(element, then) {
  if (watched.has(element)) return;
  watched.set(element, { then, inView: false, timer: null });
  observer.observe(element);
}

function restartClock(watch, element) {
  clearTimeout(watch.timer);
  if (!(watch.inView && display.showing)) return;
  watch.timer = setTimeout(() => {
    watched.delete(element);
    observer.unobserve(element);
    watch.then();
  }, SECONDS_TO_BE_SEEN * 1000);
}

const observer = new IntersectionObserver(
  (entries) => {
    for (const { target, intersectionRatio, intersectionRect } of entries) {
      const watch = watched.get(target);
      // Half of a long message may not fit on the screen.
      const inView = intersectionRatio >= 0.5 || intersectionRect.height > innerHeight / 3;
      if (!watch || watch.inView === inView) continue;
      watch.inView = inView;
      restartClock(watch, target);
    }
  },
  { threshold: Array.from({ length: 51 }, (_, step) => step / 100) },
);

display.addEventListener("change", () => watched.forEach(restartClock));
