// The public API.

import { h } from "./dom.js";
import { askForKey, key } from "./key.js";
import { inPageTerms } from "./wording.js";

export const RETRY_MILLISECONDS = 2000;
export const NOT_FOUND = 404;
const NO_CONTENT = 204;
const UNAUTHORIZED = 401;
// The service is restarting, or a proxy in front of it cannot reach it.
const PASSING_STATUSES = [502, 503, 504];

export const monitorPath = (name) => `monitors/${encodeURIComponent(name)}`;
export const basemapPath = (id) => `basemap/${encodeURIComponent(id)}`;

export async function send(path, { body, method = body ? "POST" : "GET", headers = {}, ...more } = {}) {
  const isForm = body instanceof FormData;
  const content = body && !isForm ? JSON.stringify(body) : body;
  const typed = body && !isForm ? { ...headers, "Content-Type": "application/json" } : headers;
  for (;;) {
    const offered = key;
    const all = offered ? { ...typed, Authorization: `Bearer ${offered}` } : typed;
    // Made apart from the fetch, so that a malformed request is not taken for a silent service.
    const request = new Request(path, { method, headers: all, body: content, ...more });
    const response = await fetch(request).catch(async () => {
      more.signal?.throwIfAborted();
      if (isForm) await Promise.all([...body.values()].filter((part) => part instanceof File).map(checkUnchanged));
      throw silence();
    });
    if (response.ok) return response;
    const { status } = response;
    if (status !== UNAUTHORIZED) {
      const { detail } = await response.json().catch(() => ({ detail: `The service answered ${status}.` }));
      throw Object.assign(new Error(inPageTerms(detail)), { status, passing: PASSING_STATUSES.includes(status) });
    }
    await askForKey(offered);
  }
}

export async function call(path, options = {}) {
  const response = await send(path, options);
  if (response.status === NO_CONTENT) return null;
  return response.json().catch(() => {
    options.signal?.throwIfAborted();
    throw silence();
  });
}

// As `call`, but gives null for a thing that the service does not have.
export function callIfThere(path, options) {
  return call(path, options).catch((error) => {
    if (error.status !== NOT_FOUND) throw error;
    return null;
  });
}

export const silence = () => Object.assign(new Error("The service does not answer."), { passing: true });

// A browser refuses to read a file that has been saved again since it was chosen.
export async function checkUnchanged(file) {
  try {
    await file.slice(-1).arrayBuffer();
  } catch {
    throw new Error(`“${file.name}” has changed or moved since you chose it. Choose it again.`);
  }
}

export function form(fields) {
  const data = new FormData();
  for (const [name, value] of Object.entries(fields)) {
    if (value) data.append(name, Array.isArray(value) ? JSON.stringify(value) : value);
  }
  return data;
}

export function save(blob, name) {
  const href = URL.createObjectURL(blob);
  h("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

export async function download(path, name, body) {
  save(await (await send(path, { body })).blob(), name);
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
