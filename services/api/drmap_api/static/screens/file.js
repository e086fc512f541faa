// Adding a file to a basemap or a monitor, and what was found in each of its rows.

import { href } from "../core/address.js";
import { save } from "../core/api.js";
import { demand, may } from "../core/caller.js";
import { when } from "../core/clock.js";
import { attempt, choice, fill, h, note, tagName } from "../core/dom.js";
import { count, counted, score } from "../core/numbers.js";
import { inPageTerms } from "../core/wording.js";
import { AddressedJob, Work } from "../core/work.js";
import { matcher } from "../parts/column_picker.js";
import { Reading } from "../parts/reading.js";
import { figuresOf, quotation, soundReasons, usualRanges, usually, windowName } from "../parts/verdicts.js";

const PAGE = 100;
const AGAIN = "This file has been added. If it reads differently now, its rows will be recorded again. Go on?";
const NAMED_COLUMNS = 5;
const VERDICTS = { anomaly: "◆ anomaly", unreadable: "✕ unreadable", stopped: "■ stopped", normal: "normal" };
const RANKS = Object.keys(VERDICTS);
const collate = new Intl.Collator([], { numeric: true }).compare;

function describe(part, ranges) {
  const { actual, expected } = figuresOf(part);
  const usual = usually(part, ranges);
  return `${part.column} is ${actual}, ${usual || `expected ${expected}`}`;
}

function reasonsOf({ reasons, nearest, window, error }, ranges) {
  if (error) return inPageTerms(error);
  if (window) return window.reason ?? "";
  const parts = reasons.map((part) => describe(part, ranges));
  return (nearest ? [...parts, `nearest is ${quotation(nearest)}`] : parts).join("; ");
}

// For each column of the table: its title, a row's text, and how two rows compare.
const COLUMNS = {
  place: [
    "Line",
    ({ place, window }) => window?.start?.toFixed(2).concat(" s") ?? place.replace(/^line /, ""),
    () => 0,
  ],
  id: ["Id", ({ id }) => id, (a, b) => collate(a.id ?? "", b.id ?? "")],
  text: ["Text", ({ text }) => text, (a, b) => collate(a.text ?? "", b.text ?? "")],
  time: ["Time", ({ time }) => time && when(time), (a, b) => (Date.parse(a.time) || 0) - (Date.parse(b.time) || 0)],
  verdict: [
    "Verdict",
    ({ verdict, alarm }) => VERDICTS[verdict] + (alarm ? ", alarm on" : ""),
    (a, b) => RANKS.indexOf(a.verdict) - RANKS.indexOf(b.verdict),
  ],
  score: ["Score", (row) => row.score !== null && score(row.score), (a, b) => (a.score ?? -1) - (b.score ?? -1)],
  reasons: [
    "Reasons",
    reasonsOf,
    (a, b) => collate(a.reasons[0]?.column ?? "\uffff", b.reasons[0]?.column ?? "\uffff"),
  ],
};

export async function show({ page, address }) {
  const [monitor, basemap] = [address.get("monitor"), address.get("basemap")];
  if (!address.get("job")) demand("send", "add a file");
  const [status, result] = [h(".stack"), h(".stack")];
  const work = new Work(address, () => `Added: ${reading.fileName}`);
  const job = new AddressedJob(work, {
    place: status,
    title: "Judging",
    keep: true,
    onResult: (report) => showReport(result, report, address),
  });
  let sent = null;
  const add = async () => {
    if (reading.file === sent && address.get("job") && !confirm(AGAIN)) return;
    sent = reading.file;
    fill(result);
    job.clear();
    const body = await reading.body("points", { monitor, basemap_id: basemap, name: reading.fileName });
    await job.start("addplot/file", body).catch((error) => {
      reading.details.open = true;
      throw error;
    });
  };
  const reading = new Reading("File", address, "points", () => attempt(status, add));
  const back = monitor
    ? h("a", { href: href("monitor", monitor) }, tagName(monitor))
    : h("a", { href: href("basemap", basemap) }, "the basemap");
  fill(
    page,
    h("h1", "Add a file to ", back),
    h(".card.stack", may("send") ? reading.element : h("h2", reading.fileName), status),
    result,
  );
  await job.resume();
}

async function showReport(place, report, address) {
  const ranges = await usualRanges(report.basemap_id, address.signal);
  if (!address.get("job")) return;
  const { verdicts, columns, drifted, repeated, rows, notes, recordings } = report;
  const worst = rows.filter(({ window }) => window?.levels).sort((a, b) => b.score - a.score)[0];
  const tally = RANKS.filter((verdict) => verdicts[verdict]).map(
    (verdict) => `${count(verdicts[verdict])} ${verdict === "anomaly" ? "anomalous" : verdict}`,
  );
  const blamed = Object.entries(columns)
    .sort((a, b) => b[1] - a[1])
    .slice(0, NAMED_COLUMNS)
    .map(([column, n]) => `${column} (${count(n)})`);
  fill(
    place,
    h(
      ".card.stack.summary",
      recordings.map(({ file, verdict, reason }) =>
        h(
          reason ? "p.lead.alarmed" : "p.lead",
          tagName(file ?? "The recording"),
          `: ${verdict.replace("_", " ")}`,
          reason && `: ${reason}`,
          ".",
        ),
      ),
      h("p.lead", { role: "status" }, `${counted(rows.length, "row")}: ${tally.join(", ")}.`),
      blamed.length > 0 && h("p", "Most often at fault: ", tagName(blamed.join(", ")), "."),
      drifted && h("p.alarmed", "⚠ By its last row, the points have drifted from the basemap."),
      repeated > 0 && h("p", `${counted(repeated, "row")} had been added before, and were not recorded again.`),
      h(
        "p.hint",
        "A row's score is its own, and above 1 it is an anomaly. The alarm has another score, which also weighs the rows before.",
      ),
      worst && [h("h2", `The strangest window: ${windowName(worst.window)}`), soundReasons(worst.window, ranges)],
      notes.map(note),
    ),
    new RowsTable(report, ranges, address).element,
  );
}

class RowsTable {
  body = h("tbody");
  position = h("span", { role: "status" });

  constructor({ rows, name, verdicts }, ranges, address) {
    Object.assign(this, { rows, ranges, address });
    const isUsed = (column) => !["id", "text", "time"].includes(column) || rows.some((row) => row[column]);
    this.columns = Object.keys(COLUMNS).filter(isUsed);
    const change = (fields) => {
      address.set({ page: null, ...fields });
      this.select();
    };
    const verdict = choice([["", "all rows"], ...RANKS.filter((own) => verdicts[own]), ["alarm", "alarm on"]], {
      ariaLabel: "Verdict",
      value: address.get("verdict") ?? "",
    });
    const search = h("input", {
      type: "search",
      placeholder: "search",
      ariaLabel: "Search the rows",
      value: address.get("search") ?? "",
    });
    verdict.onchange = () => change({ verdict: verdict.value });
    search.oninput = () => change({ search: search.value });
    this.heads = this.columns.map((column) => {
      const onclick = () => {
        const [present, wasFalling] = this.order;
        change({ sort: `${(present === column ? !wasFalling : column === "score") ? "-" : ""}${column}` });
      };
      return h(
        "th",
        h("button.plain", { onclick }, column === "place" && rows[0]?.window ? "From" : COLUMNS[column][0]),
      );
    });
    const turn = (text, step) => h("button", { onclick: () => this.draw(this.page + step) }, text);
    const download = () => save(this.csv(), `${(name ?? "rows").replace(/\.\w+$/, "")} results.csv`);
    this.element = h(
      ".card.stack",
      h(".row.ends", h(".row", verdict, search), h("button", { onclick: download }, "Download these rows")),
      h(".wide", h("table.rows", h("thead", h("tr", this.heads)), this.body)),
      h(".row", turn("Previous", -1), turn("Next", 1), this.position),
    );
    this.select();
  }

  // The column, and whether it falls.
  get order() {
    const sort = this.address.get("sort") ?? "";
    const column = sort.replace("-", "");
    return this.columns.includes(column) ? [column, sort.startsWith("-")] : ["place", false];
  }

  select() {
    const [verdict, search] = [this.address.get("verdict"), this.address.get("search")];
    const matches = matcher(search ?? "");
    const isWanted = (row) =>
      (!verdict || row.verdict === verdict || (verdict === "alarm" && row.alarm)) &&
      (!search ||
        matches([row.place, row.id, row.text, row.time && when(row.time), reasonsOf(row, this.ranges)].join(" ")));
    const [column, isFalling] = this.order;
    this.found = this.rows.filter(isWanted).sort(COLUMNS[column][2]);
    if (isFalling) this.found.reverse();
    this.heads.forEach(
      (head, n) => (head.ariaSort = this.columns[n] !== column ? null : isFalling ? "descending" : "ascending"),
    );
    this.draw(Number(this.address.get("page")) || 1);
  }

  draw(page) {
    const { found } = this;
    this.page = Math.max(Math.min(page, Math.ceil(found.length / PAGE)), 1);
    this.address.set({ page: this.page > 1 ? this.page : null });
    const first = (this.page - 1) * PAGE;
    const shown = found.slice(first, first + PAGE);
    fill(
      this.body,
      shown.map((row) =>
        h(
          `tr.${row.verdict}`,
          this.columns.map((column) => h(`td.${column}`, COLUMNS[column][1](row, this.ranges))),
        ),
      ),
    );
    fill(
      this.position,
      found.length
        ? `${count(first + 1)} to ${count(first + shown.length)} of ${count(found.length)}`
        : "No row matches.",
    );
  }

  csv() {
    // A leading apostrophe makes a spreadsheet show text that it would otherwise run.
    const cell = (value) =>
      typeof value === "string" ? `"${value.replace(/^(?=\s*[=+@-])/, "'").replaceAll('"', '""')}"` : (value ?? "");
    const lines = this.found.map((row) => [
      COLUMNS.place[1](row),
      row.id,
      row.time,
      row.verdict,
      row.alarm,
      row.score,
      reasonsOf(row, this.ranges),
      row.text,
    ]);
    const header = ["line", "id", "time", "verdict", "alarm", "score", "reasons", "text"];
    // Without the mark, Excel does not take the file for UTF-8.
    return new Blob(["\ufeff", ...[header, ...lines].map((line) => `${line.map(cell)}\r\n`)], { type: "text/csv" });
  }
}
