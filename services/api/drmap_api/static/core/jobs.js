// Work that the service may hand to a worker, with a progress bar and a way to cancel.

import { NOT_FOUND, call, patiently } from "./api.js";
import { may } from "./caller.js";
import { fill, h } from "./dom.js";
import { inPageTerms } from "./wording.js";

export const jobCopy = (id) => `jobs/${encodeURIComponent(id)}?forget=true`;
export const datasetCopy = (id) => `datasets/${encodeURIComponent(id)}`;
export const randomToken = () => crypto.getRandomValues(new BigUint64Array(1))[0].toString(36);

// Datasets and jobs hold copies of the user's rows.
export async function removeCopy(path) {
  if (!may("operate")) return;
  try {
    // With `keepalive`, the request outlives the tab.
    await patiently(() => call(path, { method: "DELETE", keepalive: true }));
  } catch (error) {
    if (error.status !== NOT_FOUND) console.warn(`${path} is left to expire: ${error.message}`);
  }
}

export class Progress {
  status = h("span", { role: "status" }, "Sending…");
  cancel = h("button", { hidden: true }, "Cancel");

  constructor(place, title) {
    this.title = title;
    this.bar = h("progress", { ariaLabel: title });
    this.element = h(".row", this.status, this.bar, this.cancel);
    fill(place, this.element);
  }

  patiently(request) {
    return patiently(request, () => fill(this.status, "Reconnecting…"));
  }

  // Gives a job, or else the result itself. The key makes a repeat after a cut harmless. The
  // request is never aborted, because only its reply names what there is to remove.
  async submit(path, body) {
    const headers = { Prefer: "respond-async", "Idempotency-Key": randomToken() };
    const reply = await this.patiently(() => call(path, { body, method: "POST", headers }));
    return "progress" in reply ? { id: reply.id } : { result: reply };
  }

  // Gives the job's result. If the user cancels it, that is an AbortError with `cancelled`.
  async follow(id, signal) {
    const path = `jobs/${encodeURIComponent(id)}`;
    this.cancel.hidden = !may("operate");
    this.cancel.onclick = () => this.patiently(() => call(path, { method: "DELETE" }));
    for (;;) {
      const { status, progress, error, result } = await this.patiently(() => call(`${path}?wait=0.3`, { signal }));
      if (status === "done") return result;
      if (status === "failed") throw Object.assign(new Error(inPageTerms(error.detail)), { failed: true });
      if (status === "cancelled") throw Object.assign(new DOMException("Cancelled", "AbortError"), { cancelled: true });
      fill(this.status, status === "queued" ? "Waiting for a worker…" : `${this.title}…`);
      if (progress) this.bar.value = progress;
    }
  }
}

// For a job that is cheap to repeat, and so has no address. Nothing of it stays in the service.
export async function briefJob(path, body, place, title, signal) {
  const progress = new Progress(place, title);
  let submitted = {};
  try {
    submitted = await progress.submit(path, body);
    return submitted.result ?? (await progress.follow(submitted.id, signal));
  } finally {
    progress.element.remove();
    if (submitted.id) removeCopy(jobCopy(submitted.id));
  }
}
