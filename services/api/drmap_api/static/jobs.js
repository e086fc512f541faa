// Work that the service may hand to a worker, with a progress bar and a way to cancel.

import { call, patiently, send } from "./api.js";
import { holdJob } from "./copies.js";
import { fill, h } from "./dom.js";
import { during } from "./lifetimes.js";

const ACCEPTED = 202;

// Returns the call's result, and shows its progress in `place` until then. The job is removed when
// it ends, or with `keep` when `signal` aborts. Without a `signal` it goes on if the view is left.
export function job(path, body, place, title, { signal, keep = false } = {}) {
  return during(async (running) => {
    // Closing the tab cancels the job, so the browser asks first.
    addEventListener("beforeunload", (event) => event.preventDefault(), { signal: running });
    const bar = h("progress", { ariaLabel: title });
    const status = h("span", "Sending…");
    const cancel = h("button", { disabled: true }, "Cancel");
    const progress = h(".row", status, bar, cancel);
    fill(place, progress);
    running.addEventListener("abort", () => progress.remove());

    // This request is never aborted, because only its reply names what there is to remove.
    const response = await send(path, { body, headers: { Prefer: "respond-async" } });
    if (response.status !== ACCEPTED) return response.json();
    let state = await response.json();
    holdJob(state.id, running);
    const jobPath = `jobs/${state.id}`;
    Object.assign(cancel, { disabled: false, onclick: () => call(jobPath, { method: "DELETE" }) });
    while (state.status === "queued" || state.status === "running") {
      fill(status, state.status === "queued" ? "Waiting for a worker…" : `${title}…`);
      if (state.progress) bar.value = state.progress;
      state = await patiently(
        () => call(`${jobPath}?wait=0.3`, { signal }),
        () => fill(status, "Reconnecting…"),
      );
    }
    signal?.throwIfAborted();
    if (state.status === "cancelled") throw new DOMException("Cancelled", "AbortError");
    if (state.error) throw new Error(state.error.detail);
    if (keep) holdJob(state.id, signal);
    return state.result;
  });
}
