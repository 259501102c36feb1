// Shows a push as a notification, reports what became of it, and answers by its buttons.

const post = (url, body) =>
  fetch(url, {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify(body),
  });

// A lost receipt leaves the status lower than the truth, which is the safe side.
const report = (push, event_type) =>
  push.receipt_url && post(push.receipt_url, { event_type }).catch(() => {});

async function show(push) {
  await self.registration.showNotification(push.title ?? push.body, {
    body: push.title ? push.body : "",
    tag: push.tag,
    icon: "../assets/icon.svg",
    silent: Boolean(push.silent),
    requireInteraction: Boolean(push.respond_url) || push.priority === "urgent",
    actions: push.buttons.map((button, index) => ({ action: `${index}`, title: button.label })),
    data: push,
  });
  await report(push, "delivered");
}

async function act(push, action) {
  const reported = report(push, "opened");
  const button = action && push.respond_url && push.buttons[action];
  const answer = button && (await post(push.respond_url, { value: button.value }).catch(() => null));
  // If the press did not count, the page shows why, or lets them try again.
  const url = push.respond_url ?? push.receipt_url;
  if (url && !answer?.ok) await self.clients.openWindow(url);
  await reported;
}

self.addEventListener("install", () => self.skipWaiting());
self.addEventListener("push", (event) => event.waitUntil(show(event.data.json())));
self.addEventListener("notificationclick", (event) => {
  event.notification.close();
  event.waitUntil(act(event.notification.data, event.action));
});
