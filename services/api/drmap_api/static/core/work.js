// The datasets and jobs that a view has made. Their ids stand in its address, so that a reload or
// Back finds them again. Each is removed from the service when its field is given another value.

import { parse } from "./address.js";
import { NOT_FOUND } from "./api.js";
import { attempt } from "./dom.js";
import { Progress, datasetCopy, jobCopy, randomToken, removeCopy } from "./jobs.js";
import { lifetimes } from "./lifetimes.js";
import { stored } from "./storage.js";

// For each field that names a copy, the path that removes it.
const COPIES = { data: datasetCopy, embedding: datasetCopy, job: jobCopy, fit: jobCopy, backtest: jobCopy };
// By token: the address, a title and a time of all work that still has copies.
const kept = stored("localStorage", "list of work");

export const keptWork = () => Object.values(kept.read() ?? {}).sort((a, b) => b.time - a.time);

const copiesIn = (fields) =>
  Object.entries(COPIES).flatMap(([name, pathOf]) => (fields.has(name) ? [pathOf(fields.get(name))] : []));

function note(token, entry) {
  kept.write({ ...kept.read(), [token]: entry });
}

export async function removeWork(hash) {
  const { fields } = parse(hash);
  // A job may still be reading its dataset, so it goes first.
  for (const path of copiesIn(fields).reverse()) await removeCopy(path);
  note(fields.get("work"), undefined);
}

export class Work {
  jobs = [];

  // `title` is a function, since a file's name may be a part of it.
  constructor(address, title) {
    Object.assign(this, { address, title });
  }

  set(changes) {
    const { address } = this;
    const before = copiesIn(address.fields);
    const token = address.get("work") ?? randomToken();
    address.set(changes);
    const after = copiesIn(address.fields);
    address.set({ work: after.length ? token : null });
    note(token, after.length ? { hash: address.with(), title: this.title(), time: Date.now() } : undefined);
    for (const path of before) if (!after.includes(path)) removeCopy(path);
  }

  end() {
    for (const job of this.jobs) job.clear();
    this.set(Object.fromEntries(Object.keys(COPIES).map((name) => [name, null])));
  }
}

// A job whose id is a field of the address. `onResult` is called whether the job was started here or
// found there. With `keep` it stays after that, as a result to come back to.
export class AddressedJob {
  constructor(work, { field = "job", place, title, keep = false, onResult, onCancel }) {
    Object.assign(this, { work, field, place, title, keep, onResult, onCancel });
    this.nextRun = lifetimes(work.address.signal);
    work.jobs.push(this);
  }

  // `fields` go into the address along with the job. A result that is only shown may be replaced, but
  // a job that changes something must not be cancelled by the next.
  async start(path, body, fields = {}) {
    if (this.running?.aborted === false && !this.keep) throw new Error("Wait until the job that is running has ended.");
    this.clear();
    const { signal } = this;
    await this.withProgress(async (progress) => {
      const { id } = await progress.submit(path, body);
      // If the view has been left, the job goes on, and the list of work leads back to it.
      if (signal !== this.signal) return removeCopy(jobCopy(id));
      this.work.set({ ...fields, [this.field]: id });
      await this.finish(progress, id, signal);
    });
  }

  resume() {
    const id = this.work.address.get(this.field);
    if (!id) return;
    const signal = (this.signal = this.nextRun());
    return attempt(this.place, () => this.withProgress((progress) => this.finish(progress, id, signal)));
  }

  clear() {
    this.signal = this.nextRun();
    this.forget();
  }

  forget() {
    this.work.set({ [this.field]: null });
  }

  async withProgress(action) {
    const progress = new Progress(this.place, this.title);
    const signal = (this.running = this.signal);
    try {
      await action(progress);
    } finally {
      if (this.running === signal) this.running = null;
      progress.element.remove();
    }
  }

  async finish(progress, id, signal) {
    const result = await progress.follow(id, signal).catch((error) => {
      if (error.cancelled || error.failed || error.status === NOT_FOUND) this.forget();
      if (error.cancelled) this.onCancel?.();
      throw error.status === NOT_FOUND ? new Error("This result is no longer kept.") : error;
    });
    signal.throwIfAborted();
    progress.element.remove();
    await this.onResult(result);
    if (!this.keep) this.forget();
  }
}
