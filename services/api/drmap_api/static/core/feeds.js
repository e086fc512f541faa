// Keeping a screen current: by a live feed, and by asking again.

import { query } from "./address.js";
import { NOT_FOUND, RETRY_MILLISECONDS, pause, send } from "./api.js";
import { when } from "./clock.js";
import { fill, h } from "./dom.js";
import { atEnd } from "./lifetimes.js";

// However many events come, a screen is not fetched more often than this.
const LEAST_PAUSE_MILLISECONDS = 200;

// A feed is read by hand because EventSource cannot send the key.
export async function follow(path, fields, signal, { onEvent, onGap, onState }) {
  let after = null;
  while (!signal.aborted) {
    // A browser has only six connections to a host, so a hidden tab gives its own back.
    await visibility("visible", signal);
    const connection = new AbortController();
    const open = AbortSignal.any([signal, connection.signal]);
    visibility("hidden", open).then(() => connection.abort());
    try {
      const response = await send(path + query({ ...fields, after }), { signal: open });
      onState?.("live");
      for await (const { id, event = "message", data } of eventsIn(response)) {
        after = id ?? after;
        if (event === "gap") onGap?.();
        if (event === "message" && data) onEvent(JSON.parse(data));
      }
    } catch (error) {
      if (error.status === NOT_FOUND) return onState?.("deleted");
    } finally {
      connection.abort();
    }
    if (signal.aborted) return;
    onState?.("reconnecting…");
    await pause(RETRY_MILLISECONDS);
  }
}

async function* eventsIn(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  for (let rest = "", part; !(part = await reader.read()).done;) {
    const events = (rest + part.value).split("\n\n");
    rest = events.pop();
    // The service writes each field of an event on one line.
    for (const event of events) yield Object.fromEntries(event.split("\n").map((line) => line.split(/: (.*)/s)));
  }
}

function visibility(state, signal) {
  return new Promise((resolve) => {
    if (document.visibilityState === state) resolve();
    else document.addEventListener("visibilitychange", resolve, { once: true, signal });
  });
}

// Runs `load` every so often, and whenever the returned function is called. While it fails, `place`
// says since when the screen has been out of date, so that old news is never taken for the present.
export function keepCurrent(load, milliseconds, place, signal) {
  let [isBusy, isWanted, loaded] = [false, false, new Date()];
  async function refresh() {
    isWanted = true;
    if (isBusy) return;
    isBusy = true;
    while (isWanted && !signal.aborted) {
      isWanted = false;
      const late = setTimeout(() => warn("The service is slow to answer."), 2 * milliseconds);
      try {
        await load();
        loaded = new Date();
        fill(place);
      } catch (error) {
        warn(error.message);
      }
      clearTimeout(late);
      await pause(LEAST_PAUSE_MILLISECONDS);
    }
    isBusy = false;
  }
  function warn(cause) {
    const text = `Out of date: this is how things stood at ${when(loaded.toISOString())}. ${cause}`;
    if (place.textContent !== text) fill(place, h("p.error", { role: "alert" }, text));
  }
  const refreshIfSeen = () => document.hidden || refresh();
  const timer = setInterval(refreshIfSeen, milliseconds);
  document.addEventListener("visibilitychange", refreshIfSeen, { signal });
  atEnd(signal, () => clearInterval(timer));
  return refresh;
}

// Calls `refresh` for each change to an incident, and for those that came while the feed was down.
export function onIncidents(refresh, signal, monitor) {
  const onState = (state) => state === "live" && refresh();
  follow("incidents/events", { monitor }, signal, { onEvent: refresh, onGap: refresh, onState });
}
