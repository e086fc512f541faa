// From a file to a basemap, or by way of a backtest to a monitor.

import { href } from "../core/address.js";
import { call } from "../core/api.js";
import { demand } from "../core/caller.js";
import { button, choice, field, fill, h } from "../core/dom.js";
import { AddressedJob, Work } from "../core/work.js";
import { CONTROLS } from "../core/wording.js";
import { RolesForm } from "../parts/roles.js";
import { Upload } from "../parts/upload.js";
import { Backtest } from "./backtest.js";

const GOALS = {
  basemap: "All rows are normal: fit a basemap on them",
  monitor: "It is a machine's history: choose a training period, and make a monitor",
};

// A file cannot travel in an address.
let dropped = null;

export function setUp(file) {
  dropped = file;
  location.hash = href("new");
}

export async function show({ page, address }) {
  const file = dropped;
  dropped = null;
  demand("operate", "fit a basemap");
  const offered = (await call("methods")).filter(({ available }) => available).map(({ name }) => name);
  const work = new Work(address, () => upload.reading.fileName);
  const [status, rest] = [h(".stack"), h(".stack", { hidden: true })];
  const defaultName = () => upload.reading.fileName.replace(/\.\w+(\.gz)?$/, "");
  const name = h("input", { maxLength: 200, value: address.get("name") ?? "" });
  const method = choice(offered, {
    value: offered.includes(address.get("method")) ? address.get("method") : offered[0],
  });
  const roles = new RolesForm(address, "label", () => backtest.rolesChanged());
  const upload = new Upload(work, "data", CONTROLS.data, {
    onChange: () => {
      fill(status);
      fit.clear();
      backtest.clear();
    },
    onRead: (dataset) => {
      rest.hidden = !dataset;
      roles.show(dataset);
      if (dataset && !address.get("name")) name.value = defaultName();
      showGoal();
    },
  });
  const request = async () => ({
    data: await upload.id(),
    name: name.value || undefined,
    method: method.value || undefined,
    ...roles.fields(),
  });
  const finish = (hash) => {
    work.end();
    address.leaveFor(hash);
  };
  const fit = new AddressedJob(work, {
    field: "fit",
    place: status,
    title: "Fitting",
    onResult: ({ id }) => finish(href("basemap", id)),
    onCancel: () => upload.drop(),
  });
  const backtest = new Backtest({ work, upload, roles, request, name: () => name.value.trim(), finish });
  const fitting = h(
    ".stack",
    h(
      ".row",
      button("Fit the basemap", status, async () => fit.start("basemap", await request()), "button.primary"),
    ),
    status,
  );

  const goal = () => (address.get("goal") === "monitor" ? "monitor" : "basemap");
  function showGoal() {
    fitting.hidden = goal() !== "basemap";
    backtest.show(goal() === "monitor" && roles.dataset);
  }
  const goals = Object.entries(GOALS).map(([value, text]) => {
    const onchange = () => {
      address.set({ goal: value });
      showGoal();
    };
    return h("label", h("input", { type: "radio", name: "goal", checked: goal() === value, onchange }), text);
  });
  name.oninput = () => address.set({ name: name.value });
  method.onchange = () => address.set({ method: method.value });
  const discard = h("button", { onclick: () => finish(href("basemaps")) }, "Discard");
  fill(
    rest,
    h(".card", roles.element),
    h(".card.stack", h(".row.bottom", field("Name", name), field(CONTROLS.method, method)), goals, fitting),
    backtest.element,
  );
  fill(page, h(".row.ends", h("h1", "From a file"), discard), h(".card", upload.element), rest);
  if (file) return upload.reading.choose(file);
  await upload.resume();
  fit.resume();
  backtest.resume();
}
