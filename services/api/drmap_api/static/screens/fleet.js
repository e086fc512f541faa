// The fleet: every monitor's state, the worst first.

import { href, query } from "../core/address.js";
import { call, monitorPath } from "../core/api.js";
import { may } from "../core/caller.js";
import { DAY, duration, instantOf, when } from "../core/clock.js";
import { fill, h, liveList, svg, tagName } from "../core/dom.js";
import { keepCurrent, onIncidents } from "../core/feeds.js";
import { atEnd } from "../core/lifetimes.js";
import { count, counted, score } from "../core/numbers.js";
import { matcher } from "../parts/column_picker.js";
import { KINDS, STATES, badge, stateOf } from "../parts/verdicts.js";

const PAGE = 50;
const REFRESH_MILLISECONDS = 5000;
const SPARK_MILLISECONDS = 30_000;
const SPARK = { width: 140, height: 30, points: 70 };
const RANKS = Object.keys(STATES);
const byName = new Intl.Collator([], { numeric: true }).compare;

export async function show({ page, address, signal }) {
  let [monitors, length] = [[], PAGE];
  const [warning, more, tally, list] = [h(".stack"), h(".row"), h(".row"), h("ul.fleet")];
  const search = h("input", {
    type: "search",
    placeholder: "search",
    ariaLabel: "Search the monitors",
    value: address.get("search") ?? "",
  });
  const sparks = new Sparks(signal);
  const drawRows = liveList(
    list,
    ({ name }) => name,
    ({ name }) => row(name, sparks),
  );
  const drawTally = liveList(
    tally,
    ([state]) => state,
    ([state]) => filterButton(state, address, draw),
  );

  function draw() {
    const [state, matches] = [address.get("state"), matcher(search.value)];
    const found = monitors.filter(
      (monitor) => (!state || stateOf(monitor) === state) && matches(searchedText(monitor)),
    );
    const states = Map.groupBy(monitors, stateOf);
    drawTally(
      RANKS.filter((own) => states.has(own) || own === state).map((own) => [own, states.get(own)?.length ?? 0]),
    );
    drawRows(found.slice(0, length));
    const showMore = () => {
      length += PAGE;
      draw();
      list.children[length - PAGE]?.querySelector("a").focus();
    };
    const rest = found.length > length ? `Show more of the ${count(found.length)}` : "";
    const none = monitors.length ? "No monitor matches." : "There is no monitor yet.";
    if (!found.length) fill(more, h("p.empty", none));
    else if (more.textContent !== rest) fill(more, rest && h("button", { onclick: showMore }, rest));
  }

  async function load() {
    monitors = (await call("monitors", { signal })).items.sort(worstFirst);
    draw();
  }

  search.oninput = () => {
    address.set({ search: search.value });
    draw();
  };
  await load();
  fill(
    page,
    h(
      ".row.ends",
      h("h1", "Fleet"),
      may("operate") && h("a.button", { href: href("new", "", { goal: "monitor" }) }, "New monitor from a file"),
    ),
    warning,
    h(".row.ends", tally, search),
    h(
      ".card.stack",
      h(
        ".fleet-head.hint",
        { ariaHidden: "true" },
        ["State", "Monitor", "Alarm score, last day", "Last point", "Open incidents"].map((text) => h("span", text)),
      ),
      list,
      more,
    ),
  );
  onIncidents(keepCurrent(load, REFRESH_MILLISECONDS, warning, signal), signal);
}

function worstFirst(a, b) {
  const rank = (monitor) => RANKS.indexOf(stateOf(monitor));
  // Healthy monitors keep their places, since a list that is always moving cannot be read.
  const height = ({ state, last_point: point }) =>
    state === "alarm" ? Math.round(Math.log2(point.alarm_score + 1)) : 0;
  return (
    rank(a) - rank(b) ||
    height(b) - height(a) ||
    b.open_incidents.length - a.open_incidents.length ||
    byName(a.name, b.name)
  );
}

const searchedText = (monitor) =>
  [monitor.name, STATES[stateOf(monitor)][1], ...monitor.open_incidents.map(({ column }) => column)].join(" ");

function filterButton(state, address, onChange) {
  const element = h("button");
  element.onclick = () => {
    address.set({ state: address.get("state") === state ? null : state });
    onChange();
  };
  const size = h("span");
  fill(element, size, badge(state));
  const update = ([, number]) => {
    size.textContent = `${count(number)} `;
    element.ariaPressed = address.get("state") === state;
  };
  return { element, update };
}

function row(name, sparks) {
  const [state, spark, last, remarks] = [h("span"), h("span.spark"), h("span"), h("span")];
  const incidents = h("span.open");
  const drawIncidents = liveList(
    incidents,
    ({ id }) => id,
    ({ id }) => {
      const element = h("a", { href: href("monitor", name, { incident: id }) });
      const update = ({ kind, column, start_time: start }) => {
        const text = `${KINDS[kind]}${column ? `: ${column}` : ""}, since ${when(start)}`;
        if (element.textContent !== text) fill(element, tagName(text));
      };
      return { element, update };
    },
  );
  const element = h(
    "li",
    state,
    h("a.name", { href: href("monitor", name) }, tagName(name)),
    spark,
    last,
    h("span", incidents, remarks),
  );
  function update(monitor) {
    const { last_point: point, last_seen: seen, shelved_until: shelved, failing } = monitor;
    fill(state, badge(stateOf(monitor)));
    fill(
      last,
      point && [
        `${duration(Date.now() - instantOf(seen))} ago`,
        h("span.hint", ` · alarm score ${score(point.alarm_score)}`),
      ],
    );
    drawIncidents(monitor.open_incidents);
    fill(
      remarks,
      shelved && instantOf(shelved) > Date.now() && h("p.hint", `Shelved until ${when(shelved)}`),
      Object.keys(failing).length > 0 &&
        h("p.alarmed", `⚠ ${counted(Object.keys(failing).length, "destination")} cannot be reached`),
    );
    sparks.update(spark, monitor);
  }
  return { element, update };
}

// Small trends are fetched only for the rows that are on the screen.
class Sparks {
  entries = new WeakMap();

  constructor(signal) {
    this.signal = signal;
    this.observer = new IntersectionObserver((changes) => {
      for (const { target, isIntersecting } of changes) {
        this.entries.get(target).isSeen = isIntersecting;
        if (target.isConnected) this.load(target);
        else this.observer.unobserve(target);
      }
    });
    atEnd(signal, () => this.observer.disconnect());
  }

  update(element, monitor) {
    if (!this.entries.has(element)) {
      this.entries.set(element, {});
      this.observer.observe(element);
    }
    this.entries.get(element).monitor = monitor;
    this.load(element);
  }

  async load(element) {
    const entry = this.entries.get(element);
    const { monitor, isSeen, drawn, time } = entry;
    if (!isSeen || !monitor.last_point || drawn?.last_seen === monitor.last_seen) return;
    if (drawn?.state === monitor.state && Date.now() - time < SPARK_MILLISECONDS) return;
    Object.assign(entry, { drawn: monitor, time: Date.now() });
    const since = new Date(instantOf(monitor.last_point.timestamp ?? monitor.last_seen) - DAY).toISOString();
    const path = `${monitorPath(monitor.name)}/trend${query({ since, points: SPARK.points, columns: "false" })}`;
    try {
      fill(element, sparkline(await call(path, { signal: this.signal })));
    } catch {
      entry.drawn = null; // The list's own warning says so if the service is away.
    }
  }
}

function sparkline({ times, positions, alarm_score: scores }) {
  const { width, height } = SPARK;
  const places = positions ?? times.map(instantOf);
  const across = (place) => (width * (place - places[0])) / (places.at(-1) - places[0] || 1);
  // The alarm line is halfway up, and no score leaves the picture.
  const up = (value) => 1 + (height - 2) / (1 + Math.max(value, 0));
  const points = scores.map((value, n) => `${across(places[n]).toFixed(1)},${up(value).toFixed(1)}`).join(" ");
  return svg(
    "svg",
    { width, height, role: "img", "aria-label": `Highest score: ${score(Math.max(0, ...scores))}` },
    svg("line", { x2: width, y1: up(1), y2: up(1) }),
    svg("polyline", { points }),
  );
}
