// What the browser keeps for the page. One that blocks cookies refuses, and then nothing is kept.

export function stored(area, name) {
  const item = `drmap ${name}`;
  return {
    read() {
      try {
        return JSON.parse(globalThis[area].getItem(item));
      } catch {
        return null;
      }
    },
    write(value) {
      try {
        globalThis[area].setItem(item, JSON.stringify(value));
      } catch {
        console.warn(`This browser does not keep the ${name}.`);
      }
    },
  };
}
