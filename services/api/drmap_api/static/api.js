// The public API.

import { h } from "./dom.js";

const RETRY_MILLISECONDS = 2000;
// The service is restarting, or a proxy in front of it cannot reach it.
const PASSING_STATUSES = [502, 503, 504];
const KEY_ITEM = "drmap API key";
let key = withStorage((storage) => storage.getItem(KEY_ITEM));
let asking = null;

// A browser that blocks cookies refuses storage too. The key then lasts until the next reload.
function withStorage(use) {
  try {
    return use(sessionStorage);
  } catch {
    return null;
  }
}

function askForKey() {
  const dialog = document.getElementById("key");
  asking ??= new Promise((resolve) => {
    dialog.onclose = () => {
      key = dialog.querySelector("input").value.trim();
      withStorage((storage) => storage.setItem(KEY_ITEM, key));
      dialog.querySelector("form").reset();
      asking = null;
      resolve();
    };
    dialog.showModal();
  });
  return asking;
}

export async function send(path, { body, method = body ? "POST" : "GET", headers = {}, ...more } = {}) {
  const json = body && !(body instanceof FormData);
  const all = { ...headers, ...(json && { "Content-Type": "application/json" }) };
  for (;;) {
    if (key) all.Authorization = `Bearer ${key}`;
    // Made apart from the fetch, so that a malformed request is not taken for a silent service.
    const request = new Request(path, { method, headers: all, body: json ? JSON.stringify(body) : body, ...more });
    const response = await fetch(request).catch((error) => {
      if (error.name === "AbortError") throw error;
      throw Object.assign(new Error("The service does not answer."), { passing: true });
    });
    if (response.ok) return response;
    if (response.status !== 401) {
      const problem = await response.json().catch(() => ({ detail: response.statusText }));
      const { status } = response;
      throw Object.assign(new Error(problem.detail), { status, passing: PASSING_STATUSES.includes(status) });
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

export const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

// Repeats a request for as long as the service is away.
export async function patiently(request, onRetry) {
  for (;;) {
    try {
      return await request();
    } catch (error) {
      if (!error.passing) throw error;
    }
    onRetry?.();
    await pause(RETRY_MILLISECONDS);
  }
}

// The live feed. It is read by hand because EventSource cannot send the key.
export async function follow(id, recent, signal, { onRecord, onGap, onState }) {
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
        for (const { id: cursor, event = "message", data } of events.map(fieldsOf)) {
          after = cursor ?? after;
          if (event === "gap") onGap();
          if (event === "message" && data) onRecord(JSON.parse(data));
        }
      }
    } catch (error) {
      if (error.status === 404) return onState("this basemap was deleted");
    }
    onState("reconnecting…");
    await pause(RETRY_MILLISECONDS);
  }
}

// The service writes each field of an event on one line.
function fieldsOf(event) {
  return Object.fromEntries(event.split("\n").map((line) => line.split(/: (.*)/s)));
}
