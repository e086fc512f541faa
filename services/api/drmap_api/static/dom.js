// Building the page. Text only ever becomes text nodes, so nothing from a user is read as HTML.

export function h(tag, ...children) {
  const [name, ...classes] = tag.split(".");
  const element = document.createElement(name || "div");
  element.classList.add(...classes);
  const properties = children[0]?.constructor === Object ? children.shift() : {};
  return fill(Object.assign(element, properties), children);
}

export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter((child) => child || child === 0));
  return element;
}

export function table(header, rows, kind = "table") {
  const line = (tag, cells) => h("tr", cells.map((cell) => h(tag, cell)));
  return h(kind, header && line("th", header), rows.map((row) => line("td", row)));
}

export function choice(options, properties = {}) {
  const pairs = options.map((option) => (Array.isArray(option) ? option : [option, option]));
  const select = h("select", pairs.map(([value, text]) => h("option", { value }, text)));
  return Object.assign(select, properties);
}

export function withBar(text, share) {
  return [text, h(".bar", { style: `width: ${Math.round(100 * share)}%` })];
}

export function shown(value) {
  if (typeof value !== "number") return value ?? "empty";
  const digits = Number.isInteger(value) ? 21 : Math.abs(value) >= 1e4 ? 7 : 4;
  return String(Number(value.toPrecision(digits)));
}

export const fixed = (value, digits = 2) => value?.toFixed(digits) ?? "–";
export const count = (number) => number.toLocaleString("en");
export const note = (text) => h("p.hint", `Note: ${text}.`);

// Shows why an action failed, in the given place.
export async function attempt(place, action) {
  try {
    return await action();
  } catch (error) {
    if (error.name !== "AbortError") fill(place, h("p.error", { role: "alert" }, error.message));
  }
}

// A handler that keeps its button from being pressed twice.
export function pressing(place, action) {
  return async ({ currentTarget: button }) => {
    button.disabled = true;
    await attempt(place, action);
    button.disabled = false;
  };
}
