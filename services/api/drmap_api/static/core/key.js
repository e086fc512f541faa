// The API key, and the dialog that asks for it.

import { stored } from "./storage.js";

const kept = stored("sessionStorage", "API key");
let asking = null;

export let key = kept.read();

export function forgetKey() {
  kept.write(null);
}

// Resolves once there is another key to try than the one that was refused.
export function askForKey(refused) {
  if (refused !== key) return asking;
  const dialog = document.getElementById("key");
  const input = dialog.querySelector("input");
  asking ??= new Promise((resolve) => {
    dialog.querySelector(".error").hidden = !refused;
    dialog.onclose = () => {
      key = input.value.trim() || null;
      kept.write(key);
      input.value = "";
      asking = null;
      resolve();
    };
    dialog.showModal();
  });
  return asking;
}
