// Shows the screen that the address names.

import { Address } from "./core/address.js";
import { RETRY_MILLISECONDS, call, patiently, pause, silence } from "./core/api.js";
import { identify } from "./core/caller.js";
import { offerZones } from "./core/clock.js";
import { attempt, fill, h } from "./core/dom.js";
import { lifetimes } from "./core/lifetimes.js";

// For the first part of an address: the screen's module, its entry in the header, and its title.
const SCREENS = new Map([
  ["fleet", ["fleet", "fleet", "Fleet"]],
  ["monitor", ["monitor", "fleet"]],
  ["basemaps", ["basemaps", "basemaps", "Basemaps"]],
  ["basemap", ["inspector", "basemaps", "Basemap"]],
  ["new", ["setup", "basemaps", "From a file"]],
  ["file", ["file", null, "Add a file"]],
  ["score", ["score", "score", "Score"]],
]);

const main = document.querySelector("main");
const nextView = lifetimes();
let address = null;

async function homeScreen(signal) {
  const { items } = await call("monitors?limit=1", { signal });
  return items.length ? "fleet" : "basemaps";
}

async function open(page, own, signal) {
  const screen = SCREENS.has(own.screen) ? own.screen : await homeScreen(signal);
  const [name, section, title = own.id] = SCREENS.get(screen);
  const loading = import(`./screens/${name}.js`).catch(() => Promise.reject(silence()));
  const [module] = await Promise.all([loading, identify()]);
  signal.throwIfAborted();
  document.title = `${title} · drmap`;
  for (const link of document.querySelectorAll("nav a")) {
    link.ariaCurrent = link.hash === `#/${section}` ? "page" : null;
  }
  await module.show({ page, address: own, signal });
  page.dataset.state = "drawn";
}

// A browser may remember that a module failed to load, so only a reload is sure to mend that.
async function reloadOnceBack(signal) {
  await pause(RETRY_MILLISECONDS);
  await patiently(() => call("health"));
  if (!signal.aborted) location.reload();
}

function show() {
  const signal = nextView();
  address = new Address(signal);
  const page = h(".page.stack", h("p.empty", "Loading…"));
  fill(main, page);
  attempt(page, () =>
    open(page, address, signal).catch((error) => {
      if (!error.passing) throw error;
      reloadOnceBack(signal);
      throw new Error(`${error.message} This screen will open once it is back.`);
    }),
  );
}

addEventListener("hashchange", () => {
  if (address.follow()) return;
  show();
  main.focus();
});
// A file that misses the drop zone must not replace the page.
for (const name of ["dragover", "drop"]) {
  addEventListener(name, (event) => event.target.type === "file" || event.preventDefault());
}
offerZones(document.getElementById("zone"), show);
show();
