// Numbers as text, with the digits that it takes to tell them from those beside them.

const LEAST_DIGITS = 4;
const MOST_DIGITS = 15;

// `gap` is a difference that must show, such as that between an actual and an expected value.
export function shown(value, gap = 0) {
  if (typeof value !== "number") return value ?? "empty";
  if (Number.isSafeInteger(value)) return String(value);
  const magnitude = (number) => Math.floor(Math.log10(Math.abs(number)));
  const whole = Math.abs(value) < 1e9 ? magnitude(value) + 1 : 0;
  const telling = gap ? magnitude(value) - magnitude(gap) + 2 : 0;
  return String(Number(value.toPrecision(Math.min(Math.max(LEAST_DIGITS, whole, telling), MOST_DIGITS))));
}

// A cell of the user's, less only the noise of binary fractions.
export const cell = (value) => (typeof value === "number" ? shown(value, 1e-10 * value) : shown(value));

// A score never reads as 1 unless it is 1, since that is the alarm line.
export function score(value) {
  if (value >= 1e6) return value.toExponential(1);
  let decimals = value >= 100 ? 0 : value >= 10 ? 1 : 2;
  while (value !== 1 && Number(value.toFixed(decimals)) === 1) decimals += 1;
  return value.toFixed(decimals);
}

export const fixed = (value, digits = 2) => value?.toFixed(digits) ?? "–";
export const count = (number) => number.toLocaleString("en");
export const counted = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
