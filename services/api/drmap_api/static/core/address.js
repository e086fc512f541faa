// The address holds the view: `#/screen/id?field=value`. A reload or a link shows the same.

// A field may be a list, and one that is empty is left out.
export function query(fields) {
  const pairs = Object.entries(fields).flatMap(([name, value]) => [value].flat().map((one) => [name, one]));
  const text = new URLSearchParams(pairs.filter(([, value]) => value || value === 0)).toString();
  return text && `?${text}`;
}

export function href(screen, id, fields = {}) {
  return `#/${screen}${id ? `/${encodeURIComponent(id)}` : ""}${query(fields)}`;
}

export function parse(hash) {
  const [path, search] = hash.split(/\?(.*)/s);
  const [, screen = "", id = ""] = path.split("/");
  const fields = new URLSearchParams(search);
  return {
    screen,
    id: new URLSearchParams(`id=${id.replaceAll("+", "%2B").replaceAll("&", "%26")}`).get("id"),
    fields,
  };
}

// One view's address. Once the view has been left, it no longer changes the browser's.
export class Address {
  // A screen that sets this is told of changes to its fields, and is not built again for them.
  onChange = null;
  // The fields that such a change leaves as they are.
  lasting = [];

  constructor(signal) {
    Object.assign(this, parse(location.hash), { signal, hash: location.hash });
  }

  // The browser's address changes a moment before the view is told to end.
  get isShown() {
    return !this.signal.aborted && location.hash === this.hash;
  }

  get(name) {
    return this.fields.get(name);
  }

  list(name) {
    return this.fields.getAll(name);
  }

  json(name) {
    try {
      return JSON.parse(this.get(name));
    } catch {
      return null;
    }
  }

  // A link to this view with some fields changed.
  with(changes = {}) {
    const present = [...this.fields.keys()].map((name) => [name, this.list(name)]);
    return href(this.screen, this.id, { ...Object.fromEntries(present), ...changes });
  }

  // Notes a change that the screen already shows.
  set(changes) {
    const hash = this.with(changes);
    this.fields = parse(hash).fields;
    // A browser allows only so many of these in a second.
    if (!this.isShown || hash === this.hash) return;
    history.replaceState(null, "", hash);
    this.hash = location.hash;
  }

  // Takes a step that Back undoes.
  go(changes) {
    if (!this.signal.aborted) location.hash = this.with(changes);
  }

  // Hands over to another view, with no way back to this one.
  leaveFor(hash) {
    if (!this.signal.aborted) location.replace(hash);
  }

  // Says whether the screen has dealt with the browser's new address itself.
  follow() {
    const { screen, id, fields } = parse(location.hash);
    if (!this.onChange || screen !== this.screen || id !== this.id) return false;
    const kept = Object.fromEntries(this.lasting.map((name) => [name, this.get(name)]));
    Object.assign(this, { fields, hash: location.hash }).set(kept);
    this.onChange();
    return true;
  }
}
