// The public API.

import { fill, h } from "./dom.js";

const RETRY_MILLISECONDS = 2000;
let asking = null;

function askForKey() {
  const dialog = document.getElementById("key");
  asking ??= new Promise((resolve) => {
    dialog.onclose = () => {
      sessionStorage.key = dialog.querySelector("input").value.trim();
      dialog.querySelector("form").reset();
      asking = null;
      resolve();
    };
    dialog.showModal();
  });
  return asking;
}

async function send(path, { body, method = body ? "POST" : "GET", headers = {}, signal } = {}) {
  const json = body && !(body instanceof FormData);
  const all = { ...headers, ...(json && { "Content-Type": "application/json" }) };
  for (;;) {
    if (sessionStorage.key) all.Authorization = `Bearer ${sessionStorage.key}`;
    const options = { method, headers: all, body: json ? JSON.stringify(body) : body, signal };
    const response = await fetch(path, options).catch((error) => {
      throw error.name === "AbortError" ? error : new Error("The service does not answer.");
    });
    if (response.ok) return response;
    if (response.status !== 401) {
      const problem = await response.json().catch(() => ({ detail: response.statusText }));
      throw Object.assign(new Error(problem.detail), { status: response.status });
    }
    await askForKey();
  }
}

export async function call(path, options) {
  const response = await send(path, options);
  return response.status === 204 ? null : response.json();
}

export function form(fields) {
  const data = new FormData();
  for (const [name, value] of Object.entries(fields)) if (value) data.append(name, value);
  return data;
}

export async function download(path, name, body) {
  const href = URL.createObjectURL(await (await send(path, { body })).blob());
  h("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

// Runs a job to its end, with a progress bar in `place`.
export async function job(path, body, place, title) {
  const bar = h("progress", { ariaLabel: title });
  const status = h("span", "Sending…");
  const cancel = h("button", { disabled: true }, "Cancel");
  fill(place, h(".row", status, bar, cancel));
  let state = await call(path, { body, headers: { Prefer: "respond-async" } });
  const jobPath = `jobs/${state.id}`;
  Object.assign(cancel, { disabled: false, onclick: () => call(jobPath, { method: "DELETE" }) });
  while (state.status === "queued" || state.status === "running") {
    fill(status, state.status === "queued" ? "Waiting for a worker…" : `${title}…`);
    if (state.progress) bar.value = state.progress;
    state = await call(`${jobPath}?wait=0.3`);
  }
  fill(place);
  if (state.status === "cancelled") throw new DOMException("Cancelled", "AbortError");
  if (state.error) throw new Error(state.error.detail);
  return state.result;
}

export const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

// The live feed. It is read by hand because EventSource cannot send the key.
export async function follow(id, recent, signal, onRecord, onState) {
  let after = null;
  while (!signal.aborted) {
    try {
      const query = after ? `after=${after}` : `recent=${recent}`;
      const response = await send(`basemap/${id}/events?${query}`, { signal });
      const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
      onState("live");
      for (let rest = "", part; !(part = await reader.read()).done; ) {
        const events = (rest + part.value).split("\n\n");
        rest = events.pop();
        for (const line of events.flatMap((event) => event.split("\n"))) {
          if (line.startsWith("id: ")) after = line.slice(4);
          if (line.startsWith("data: ")) onRecord(JSON.parse(line.slice(6)));
        }
      }
    } catch (error) {
      if (error.status === 404) return onState("this basemap was deleted");
    }
    onState("reconnecting…");
    await pause(RETRY_MILLISECONDS);
  }
}
