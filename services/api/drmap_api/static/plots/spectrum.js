// A window's spectrum, over the range in which the normal ones lie.

import { h } from "../core/dom.js";
import { ALARM } from "./colours.js";
import { axis, plot } from "./plotly.js";

const BAND = /^(?:(?<channel>.*): )?(?<low>[\d.]+) to (?<high>[\d.]+) (?<kilo>k?)Hz$/s;

// `levels` and `ranges` are by the name of a band's column. Each channel gets a plot.
export function spectra(levels, ranges) {
  const bands = Object.entries(levels).map(([name, level]) => {
    const { channel = "", low, high, kilo } = BAND.exec(name).groups;
    const hertz = ((Number(low) + Number(high)) / 2) * (kilo ? 1000 : 1);
    return { name, channel, hertz, level, range: ranges.get(name) ?? [] };
  });
  return [...Map.groupBy(bands, ({ channel }) => channel)].map(([channel, own]) => {
    const graph = h(".plot.spectrum", { role: "img", ariaLabel: `The spectrum ${channel} over its normal range` });
    const x = own.map(({ hertz }) => hertz);
    const edge = (side) => ({ x, y: own.map(({ range }) => range[side]), mode: "lines", line: { width: 0 }, hoverinfo: "skip" });
    const traces = [
      { ...edge(0), showlegend: false },
      { ...edge(1), name: "normal range", fill: "tonexty", fillcolor: "#cfe3f1" },
      {
        x,
        y: own.map(({ level }) => level),
        name: "this window",
        mode: "lines+markers",
        line: { color: ALARM, width: 1.5 },
        marker: { size: 4 },
        hovertemplate: "%{x:.3~s}Hz: %{y} dB<extra></extra>",
      },
    ];
    const legend = { orientation: "h", y: 1, yanchor: "bottom" };
    // The plot takes its width from the page, so it must be there first.
    queueMicrotask(() =>
      plot(graph, traces, { xaxis: axis("Hz"), yaxis: axis("dB"), showlegend: true, legend }).catch(() => {}),
    );
    return [channel && h("h3", channel), graph];
  });
}
