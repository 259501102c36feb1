// Server-sent events over fetch, because EventSource could carry the token only in its URL.

import { backOff, byId, call, display, session } from "./session.js";

export async function follow(position, take) {
  for (let failures = 0; !session.refused; ) {
    const stop = new AbortController();
    const showing = display.showing;
    const abort = () => stop.abort();
    let watchdog;
    const expectMore = () => {
      clearTimeout(watchdog);
      watchdog = setTimeout(abort, session.heartbeat * 3000);
    };
    // The server counts the person as present for as long as a stream that is not hidden lasts.
    display.addEventListener("change", abort, { signal: stop.signal });
    addEventListener("offline", abort, { signal: stop.signal });
    try {
      expectMore();
      const headers = { "Last-Event-ID": position };
      const response = await call(`events?hidden=${!showing}`, { headers, signal: stop.signal });
      if (!response.ok) throw new Error(response.statusText);
      failures = 0;
      byId("reconnecting").hidden = true;
      for await (const { id, event, data } of framesOf(response, expectMore)) {
        if (data) take(event, JSON.parse(data));
        position = id ?? position;
      }
    } catch {
      // The next round catches up from `position`.
    }
    clearTimeout(watchdog);
    abort();
    if (showing !== display.showing) continue;
    byId("reconnecting").hidden = failures === 0;
    await backOff(failures++);
  }
}

async function* framesOf(response, onData) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  for (let rest = ""; ; ) {
    const { done, value } = await reader.read();
    if (done) return;
    onData();
    const frames = (rest + value).split("\n\n");
    rest = frames.pop();
    for (const frame of frames) {
      yield Object.fromEntries(frame.split("\n").map((line) => line.split(/: (.*)/s)));
    }
  }
}
