// Building the page. Text only ever becomes text nodes, so nothing from a user is read as HTML.

import { inPageTerms } from "./wording.js";

export function h(tag, ...children) {
  const [name, ...classes] = tag.split(".");
  const element = document.createElement(name || "div");
  element.classList.add(...classes);
  const properties = children[0]?.constructor === Object ? children.shift() : {};
  return fill(Object.assign(element, properties), children);
}

export function svg(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  return fill(element, children);
}

export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter((child) => child || child === 0));
  return element;
}

// Keeps a list in step with its items. An entry's element stays, and so do its focus and a click on
// it. `create(item)` gives `{ element, update(item) }`.
export function liveList(list, keyOf, create) {
  let entries = new Map();
  return (items) => {
    const focused = document.activeElement;
    const next = new Map(items.map((item) => [keyOf(item), entries.get(keyOf(item)) ?? create(item)]));
    for (const [key, { element }] of entries) if (!next.has(key)) element.remove();
    entries = next;
    items.forEach((item, place) => {
      const entry = entries.get(keyOf(item));
      entry.update?.(item);
      if (list.children[place] !== entry.element) list.insertBefore(entry.element, list.children[place] ?? null);
    });
    if (list.contains(focused)) focused.focus({ preventScroll: true });
    return [...entries.values()];
  };
}

// A table that is too wide scrolls by itself, and not with the page.
export function table(header, rows, kind = "table") {
  const line = (tag, cells) =>
    h(
      "tr",
      cells.map((cell) => h(tag, cell)),
    );
  return h(
    ".wide",
    h(
      kind,
      header && line("th", header),
      rows.map((row) => line("td", row)),
    ),
  );
}

export function options(choices) {
  const pairs = choices.map((option) => (Array.isArray(option) ? option : [option, option]));
  return pairs.map(([value, text]) => h("option", { value }, text));
}

export const choice = (choices, properties = {}) => Object.assign(h("select", options(choices)), properties);
export const field = (title, ...controls) => h("label.above", title, controls);
export const note = (text) => h("p.hint", `Note: ${inPageTerms(text)}.`);

// A long tag wraps after its dots and underscores, and is never cut short.
export const tagName = (name) =>
  h(
    "span.tag",
    name.split(/(?<=[._/\\])/).map((part) => [part, h("wbr")]),
  );

export function withBar(text, share) {
  return [text, h(".bar", { style: `width: ${Math.round(100 * share)}%` })];
}

// Shows why an action failed, in the given place, and takes away why an earlier one did.
export async function attempt(place, action) {
  place.querySelector(":scope > .error")?.remove();
  try {
    return await action();
  } catch (error) {
    if (error.name === "AbortError") return;
    fill(place, h("p.error", { role: "alert" }, error.message));
    place.scrollIntoView({ block: "nearest" });
  }
}

// A button whose action cannot be started twice. It is not disabled, since it would lose the focus.
export function button(text, place, action, kind = "button") {
  const element = h(kind, { type: "button" }, text);
  element.onclick = async () => {
    if (element.ariaDisabled) return;
    element.ariaDisabled = "true";
    await attempt(place, action);
    element.ariaDisabled = null;
  };
  return element;
}
