// The scores of a basemap's latest points, in their order of arrival.

import { h } from "../core/dom.js";
import { ALARM, GROUPS } from "../plots/colours.js";
import { ALARM_LINE, axis, floored, nearestTo, pixelsIn, plot, scoreAxis } from "../plots/plotly.js";

// A click this near to a diamond means it, though normal points may lie nearer.
const DIAMOND_PIXELS = 8;

export class Timeline {
  graph = h(".plot", { role: "img", ariaLabel: "The scores of the latest points" });
  waiting = h("p.empty", "The score of each new point will show here, against the alarm line.");
  element = h(".card.stack.timeline", h(".canvas", this.waiting, this.graph));
  records = [];

  constructor(onChoose) {
    this.graph.addEventListener("click", (event) => {
      const pixels = ({ number, result }) => pixelsIn(this.graph, number, floored(result.score));
      const anomalies = this.records.filter(({ result }) => result.anomaly);
      const record =
        nearestTo(event, this.graph, anomalies, pixels, DIAMOND_PIXELS) ??
        nearestTo(event, this.graph, this.records, pixels);
      if (record) onChoose(record);
    });
  }

  async draw(records) {
    const x = records.map(({ number }) => number);
    const line = (name, color, value, more) => ({
      name,
      x,
      y: records.map((record) => floored(value(record))),
      mode: "lines",
      line: { color, width: 1.3 },
      hovertemplate: "%{y:.3~g}",
      ...more,
    });
    const { stream } = records.at(-1);
    const diamonds = { mode: "markers", marker: { color: ALARM, symbol: "diamond", size: 7 } };
    const top = Math.max(...records.map(({ result }) => Math.max(result.score, result.drift?.score ?? 0)));
    const traces = [
      line("score", "#7b8794", ({ result }) => result.score, { mode: x.length > 1 ? "lines" : "markers" }),
      line("drift", GROUPS[0], (record) => record.stream === stream && record.result.drift?.score, {
        connectgaps: true,
        line: { color: GROUPS[0], dash: "3px,2px" },
      }),
      line("anomaly", ALARM, ({ result }) => result.anomaly && result.score, diamonds),
    ];
    this.waiting.hidden = true;
    await plot(this.graph, traces, {
      margin: { l: 46, r: 10, t: 4, b: 34 },
      showlegend: true,
      legend: { orientation: "h", x: 1, xanchor: "right", y: 1, yanchor: "bottom" },
      xaxis: axis("points, in order of arrival", { range: [x[0] - 1, x.at(-1) + 1] }),
      yaxis: axis("score", scoreAxis(top)),
      shapes: [ALARM_LINE],
    });
    this.records = records;
  }
}
