// Score one embedding, or compare methods.

import { call } from "../core/api.js";
import { demand, may } from "../core/caller.js";
import { button, choice, field, fill, h } from "../core/dom.js";
import { AddressedJob, Work } from "../core/work.js";
import { CONTROLS, GEOMETRIES } from "../core/wording.js";
import { RolesForm } from "../parts/roles.js";
import { Upload } from "../parts/upload.js";
import { showComparison } from "./comparison.js";
import { showScore } from "./score_report.js";

const QUICK_METHODS = ["bandmap", "pca", "tsne"];

export async function show({ page, address }) {
  if (!address.get("job")) demand("operate", "score an embedding");
  const offered = (await call("methods")).filter(({ name, available }) => available && name !== "toorpia");
  const [status, results] = [h(".stack"), h(".stack")];
  const work = new Work(
    address,
    () =>
      `Score of ${[embedding, data]
        .map(({ reading }) => reading.fileName)
        .filter(Boolean)
        .join(" on ")}`,
  );
  const job = new AddressedJob(work, {
    place: status,
    title: "Measuring",
    keep: true,
    onResult: (result) => (result.ranking ? showComparison : showScore)(results, result),
  });
  // A result goes with any change to what it was made from.
  function clear() {
    job.clear();
    fill(results);
    fill(status);
  }
  const roles = new RolesForm(address, "ignored", clear);
  const data = new Upload(work, "data", CONTROLS.data, { onChange: clear, onRead: (dataset) => roles.show(dataset) });
  const embedding = new Upload(work, "embedding", CONTROLS.embedding, { onChange: clear });
  const preprocess = choice(Object.entries(GEOMETRIES), { value: address.get("preprocess") ?? "none" });
  roles.isRaw = preprocess.value !== "table";
  preprocess.onchange = () => {
    address.set({ preprocess: preprocess.value });
    roles.isRaw = preprocess.value !== "table";
    roles.show(roles.dataset);
    clear();
  };
  const ticked = address.fields.has("method") ? address.list("method") : QUICK_METHODS;
  const methods = () => boxes.filter(({ checked }) => checked).map(({ name }) => name);
  const boxes = offered.map(({ name }) =>
    h("input", {
      type: "checkbox",
      name,
      checked: ticked.includes(name),
      onchange: () => address.set({ method: methods() }),
    }),
  );

  async function run(path, more) {
    clear();
    const { signal } = job;
    const body = { data: await data.id(), ...roles.fields(), preprocess: preprocess.value, ...(await more()) };
    body.name = data.reading.fileName?.slice(0, 300);
    // An upload takes time, in which a choice may have changed.
    signal.throwIfAborted();
    await job.start(path, body);
  }
  const scoring = async () => ({ embedding: await embedding.id(), plots: true, per_row: true });
  const comparing = async () => {
    const name = embedding.reading.fileName?.split(".")[0];
    return { methods: methods(), embeddings: name ? { [name]: await embedding.id() } : undefined };
  };
  const discard = () => {
    work.end();
    address.leaveFor("#/score");
  };
  fill(
    page,
    h(
      ".row.ends",
      h("h1", "Can I trust this picture?"),
      may("operate") && h("button", { onclick: discard }, "Discard"),
    ),
    may("operate") && [
      h(".columns", h(".card", data.element), h(".card", embedding.element)),
      h(
        ".card.stack",
        roles.element,
        h(".row", field(CONTROLS.preprocess, preprocess)),
        h(
          ".row",
          button("Score my embedding", status, () => run("score", scoring), "button.primary"),
          "or",
          button("Compare methods", status, () => run("compare", comparing), "button.primary"),
          boxes.map((box) => h("label", box, box.name)),
        ),
      ),
    ],
    status,
    results,
  );
  await Promise.all([data.resume(), embedding.resume(), job.resume()]);
}
