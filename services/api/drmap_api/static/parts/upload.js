// A file that the service reads and keeps as a dataset, whose id is a field of the address.

import { callIfThere, checkUnchanged } from "../core/api.js";
import { attempt, fill, h, note } from "../core/dom.js";
import { briefJob, datasetCopy, removeCopy } from "../core/jobs.js";
import { lifetimes } from "../core/lifetimes.js";
import { counted } from "../core/numbers.js";
import { Reading } from "./reading.js";

export class Upload {
  dataset = null;
  status = h(".stack");
  summary = h(".stack");

  // `onChange` is called when the file is about to be read anew, and `onRead` once it has been, or
  // has failed to be.
  constructor(work, field, title, { onChange, onRead }) {
    Object.assign(this, { work, field, onChange, onRead });
    this.nextReading = lifetimes(work.address.signal);
    this.reading = new Reading(title, work.address, field, () => this.read());
    this.element = h(".stack", this.reading.element, this.status, this.summary);
  }

  async resume() {
    const id = this.work.address.get(this.field);
    if (!id) return;
    await attempt(this.status, async () => {
      const dataset = await callIfThere(datasetCopy(id));
      if (dataset) return this.show(dataset);
      this.work.set({ [this.field]: null });
      throw new Error("The service no longer keeps this file. Choose it again.");
    });
  }

  read() {
    this.onChange();
    return this.send();
  }

  send() {
    const signal = this.nextReading();
    this.drop();
    // Each reading has a place of its own, so that a slow one cannot overwrite a later one.
    const place = h(".stack");
    fill(this.status, place);
    this.pending = attempt(place, async () => {
      const body = await this.reading.body("file");
      const dataset = await briefJob("datasets", body, place, "Reading", signal);
      if (signal.aborted) return removeCopy(datasetCopy(dataset.id));
      this.work.set({ [this.field]: dataset.id });
      this.show(dataset);
    }).then(() => {
      if (signal.aborted || this.dataset) return;
      this.reading.details.open = true;
      this.show(null);
    });
    return this.pending;
  }

  show(dataset) {
    this.dataset = dataset;
    const size = dataset && `${counted(dataset.n_rows, "row")} and ${counted(dataset.n_columns, "column")}.`;
    fill(this.summary, dataset && [h("p", size), dataset.notes.map(note)]);
    if (dataset?.notes.some((text) => text.includes("pivot="))) this.reading.details.open = true;
    this.onRead?.(dataset);
  }

  // Takes the copy out of the service. The choices stay, and `id` sends the file again.
  drop() {
    this.dataset = null;
    this.work.set({ [this.field]: null });
  }

  // The id of the file as it is now set to be read.
  async id() {
    const { reading } = this;
    await this.pending;
    if (reading.file) await checkUnchanged(reading.file);
    if (!this.dataset && reading.file) await this.send();
    if (this.dataset) return this.dataset.id;
    if (!reading.file) await reading.body();
    throw new Error(`The file under “${reading.title}” could not be read.`);
  }
}
