// The service's messages name the fields of its API. On the page, they name its controls.

export const CONTROLS = {
  data: "Data",
  embedding: "Your embedding",
  delimiter: "Delimiter",
  decimal: "Decimal mark",
  encoding: "Encoding",
  header: "Header line",
  sheet: "Sheet",
  matrix: "Array of an .h5ad or .npz",
  missing: "Words for empty cells",
  day_first: "Dates",
  pivot: "Tag column",
  every: "Step",
  max_age: "A reading holds for",
  time_column: "Time column",
  time_unit: "Unit of the times",
  value_column: "Value column",
  sample_rate: "Sample rate",
  channels: "Channels",
  window: "Window",
  min_frequency: "Lowest frequency",
  max_frequency: "Highest frequency",
  n_bands: "Bands",
  roles: "Roles",
  labels: "Clusters",
  method: "Method",
  preprocess: "Measure distances",
  train: "Training period",
  exclude: "Left out",
  running: "Runs when",
  false_alarm_rate: "False-alarm rate in %",
  on_delay: "Rows before an alarm",
  interval: "Points are due every",
  notify: "Tell",
};
export const GEOMETRIES = { none: "as given", table: "a table of mixed columns", cosine: "by cosine" };

const control = (field) => `“${CONTROLS[field]}”`;
const FIELDS = Object.keys(CONTROLS).join("|");
// The first that matches at a place holds.
const REWORDINGS = [
  // What is in quotes is the user's own text.
  [/(?<![\w=])(?:'[^']*'|"[^"]*")(?!\w)/, (text) => text],
  [/^(?:file|points|history): /, () => ""],
  [
    /Set preprocess=table/,
    () => `Pick the column under ${control("labels")}, set ${control("preprocess")} to “${GEOMETRIES.table}”`,
  ],
  [/(?<=: )Value error, /, () => ""],
  [/(?<=: )Input should be/, () => "expected"],
  [/^embedding(?= has)/, control],
  [/(?<=but )data(?= has)/, control],
  [/preprocess=table/, () => `With ${control("preprocess")} set to “${GEOMETRIES.table}”, drmap`],
  [/with decimal=\. or decimal=,/, () => `under ${control("decimal")}`],
  [/with day_first=true or false/, () => `under ${control("day_first")}`],
  [/ or `timestamps`/, () => ""],
  [new RegExp(`(?<=^|: )(?:${FIELDS})(?=: )`), (field) => CONTROLS[field]],
  [new RegExp(`\\b(?:${FIELDS})=`), (text) => `${control(text.slice(0, -1))} = `],
  [new RegExp(`\`(?:${FIELDS})\``), (text) => control(text.slice(1, -1))],
];
const ANY = new RegExp(REWORDINGS.map(([pattern]) => `(${pattern.source})`).join("|"), "g");

export function inPageTerms(message) {
  return message.replace(ANY, (text, ...groups) => REWORDINGS[groups.indexOf(text)][1](text));
}
