// Whom the service takes the user for. The service enforces roles; the page only hides buttons.

import { call } from "./api.js";
import { fill } from "./dom.js";
import { forgetKey, key } from "./key.js";

const ROLES = ["read", "send", "operate", "admin"];
let caller = null;

export async function identify() {
  if (caller?.key === key) return;
  caller = { ...(await call("keys/self")), key };
  const button = document.getElementById("caller");
  fill(button, `${caller.name} (${caller.role}): change key`).hidden = !caller.name;
  button.onclick = () => {
    forgetKey();
    location.reload();
  };
}

export const may = (role) => ROLES.indexOf(caller.role) >= ROLES.indexOf(role);

export function demand(role, deed) {
  if (!may(role)) throw new Error(`To ${deed}, you need a key with the role “${role}”. Yours has “${caller.role}”.`);
}
