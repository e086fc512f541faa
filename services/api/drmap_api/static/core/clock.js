// Times, in UTC or on the browser's clock. As in the service, a time without a zone counts as UTC.
// A wall time is a clock's reading, held as the milliseconds at which a UTC clock reads the same.

import { stored } from "./storage.js";

export const MINUTE = 60_000;
export const HOUR = 60 * MINUTE;
export const DAY = 24 * HOUR;

const kept = stored("localStorage", "time zone");
let isLocal = kept.read() === "local";

export function offerZones(select, onChange) {
  select.value = isLocal ? "local" : "utc";
  select.onchange = () => {
    isLocal = select.value === "local";
    kept.write(select.value);
    onChange();
  };
}

export const zoneName = () => (isLocal ? "local time" : "UTC");
export const instantOf = (iso) => Date.parse(/(Z|[+-]\d\d:\d\d)$/.test(iso) ? iso : `${iso}Z`);
export const wallOf = (instant) => instant - (isLocal ? new Date(instant).getTimezoneOffset() * MINUTE : 0);
export const instantAt = (wall) => (isLocal ? new Date(wallText(wall)).getTime() : wall);

// As a field of the type datetime-local and Plotly write it.
export const wallText = (wall) => new Date(wall).toISOString().slice(0, -1);
export const readWall = (text) =>
  instantOf(
    text
      .replace(" ", "T")
      .replace(/^[\d-]+$/, "$&T00:00")
      .replace(/T\d\d$/, "$&:00"),
  );

export const shownWall = (wall) => wallText(wall).slice(0, 19).replace("T", " ").replace(/:00$/, "");
export const when = (iso) => shownWall(wallOf(instantOf(iso)));

export function duration(milliseconds) {
  const units = [
    [DAY, "d"],
    [HOUR, "h"],
    [MINUTE, "min"],
  ];
  const [size, unit] = units.find(([own]) => milliseconds >= 2 * own) ?? [1000, "s"];
  return `${Math.round(Math.max(milliseconds, 0) / size)}\u00a0${unit}`;
}
