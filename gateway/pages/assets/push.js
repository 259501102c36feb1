// The button that subscribes this browser to notifications, and unsubscribes it.

import { call, flash, framed, urlOf } from "./session.js";

export async function offerPush(button) {
  // Browsers let no frame from another site ask for the permission.
  if (!button || framed || !("PushManager" in window && navigator.serviceWorker)) return;
  const { key, endpoint, on, off } = button.dataset;
  const registration = await navigator.serviceWorker.getRegistration(urlOf(""));
  const own = await registration?.pushManager.getSubscription();
  let subscribed = own?.endpoint === endpoint;
  Object.assign(button, { textContent: subscribed ? off : on, hidden: false });

  button.addEventListener("click", async () => {
    button.disabled = true;
    try {
      const response = await (subscribed ? call("push", { method: "DELETE" }) : subscribe(key));
      if (!response.ok) throw new Error(response.statusText);
      subscribed = !subscribed;
    } catch {
      flash(subscribed ? "not-sent" : "push-failed");
    }
    Object.assign(button, { textContent: subscribed ? off : on, disabled: false });
  });
}

async function subscribe(applicationServerKey) {
  if ((await Notification.requestPermission()) !== "granted") throw new Error("not allowed");
  const registration = await navigator.serviceWorker.register(urlOf("service-worker.js"));
  const starting = registration.installing ?? registration.waiting;
  while (!registration.active && starting.state !== "redundant") {
    await new Promise((resolve) => starting.addEventListener("statechange", resolve, { once: true }));
  }
  // An earlier one may be someone else's on this browser, or bound to another key.
  await (await registration.pushManager.getSubscription())?.unsubscribe();
  const options = { userVisibleOnly: true, applicationServerKey };
  return call("push", { method: "PUT", json: await registration.pushManager.subscribe(options) });
}
