// Datasets and jobs hold copies of the user's rows. The page has the service keep each one only
// while some part of the page needs it.

import { call, patiently } from "./api.js";

// For the path that deletes a copy, the lifetimes that still need it.
const holders = new Map();

export const holdDataset = (id, lifetime) => hold(`datasets/${id}`, lifetime);
export const holdJob = (id, lifetime) => hold(`jobs/${id}?forget=true`, lifetime);

function hold(path, lifetime) {
  holders.set(path, (holders.get(path) ?? new Set()).add(lifetime));
  const release = () => {
    const remaining = holders.get(path);
    if (remaining?.delete(lifetime) && remaining.size === 0) remove(path);
  };
  if (lifetime.aborted) release();
  else lifetime.addEventListener("abort", release);
}

async function remove(path) {
  try {
    // With `keepalive`, the request outlives the tab.
    await patiently(() => call(path, { method: "DELETE", keepalive: true }));
  } catch (error) {
    if (error.status !== 404) console.warn(`${path} is left to expire: ${error.message}`);
  }
  holders.delete(path);
}

addEventListener("pagehide", () => {
  for (const path of holders.keys()) remove(path);
});
