// What each number of a score means.

// Those that a person should look at first: the name in the API, a title, and a meaning.
export const HEADLINES = [
  ["shepard_full", "Overall ρ", "How well the order of all distances is kept. 1 is perfect, and 0 is chance."],
  ["shepard_near", "Near ρ", "The same among close pairs, which is the layout inside clusters."],
  ["stress_full", "Stress", "The error in the distances' sizes, at the best scale. 0 is perfect."],
  ["recall_k15", "Recall", "The share of each row's 15 nearest neighbours that stay so. 1 is perfect."],
];

// `$1` is the number in a metric's name.
const MEANINGS = [
  [/^shepard_p([\d.]+)$/, "ρ among the closest $1% of all pairs. 1 is perfect."],
  [/^stress_p([\d.]+)$/, "Stress among the closest $1% of all pairs. 0 is perfect."],
  [/^stress_near$/, "Stress among close pairs. 0 is perfect."],
  [/^recall_k(\d+)$/, "The share of each row's $1 nearest neighbours that stay so. 1 is perfect."],
  [/^trust\w*_k(\d+)$/, "Whether the $1 nearest rows on the map are near in the data too. 1 is perfect."],
  [/^continuity_k(\d+)$/, "Whether the $1 nearest rows in the data are near on the map too. 1 is perfect."],
  [/^tight_cluster_compression$/, "How many times too small the tightest cluster is drawn. 1 is true to size."],
  [/^label_accuracy$/, "The share of rows whose 10 nearest on the map vote for their cluster. 1 is perfect."],
  [/^label_silhouette$/, "How well the clusters stand apart on the map, from −1 to 1."],
  [/^near_band_percent$/, "The percentage of all pairs that count as close."],
  [
    /^near_band_fallback$/,
    "Whether the data has no separate group of close pairs, so that the closest 5% count as close.",
  ],
];

export function meaningOf(metric) {
  const headline = HEADLINES.find(([name]) => name === metric);
  const [pattern, meaning] = MEANINGS.find(([own]) => own.test(metric)) ?? [];
  return headline?.[2] ?? (pattern ? metric.replace(pattern, meaning) : "");
}

// A fault or a caution, as opposed to a note on the data.
export const isWarning = ({ code }) => code !== "near_band_fallback";
