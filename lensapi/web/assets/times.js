// Times are sent in UTC, and shown in the visitor's zone.

import { one } from "./dom.js";

/** @type {Intl.DateTimeFormatOptions} */
const day = { month: "short", day: "numeric" };
/** @type {Intl.DateTimeFormatOptions} */
const clock = { hour: "2-digit", minute: "2-digit" };
/** @type {Record<string, Intl.DateTimeFormatOptions>} */
const layouts = {
  day,
  short: { ...day, ...clock },
  full: { ...day, ...clock, year: "numeric", second: "2-digit" },
  precise: { ...clock, second: "2-digit", fractionalSecondDigits: 3 },
};
/** @type {Record<string, Intl.DateTimeFormat>} */
const formats = {};

/** @param {string} layout */
export const format = (layout) => (formats[layout] ??= new Intl.DateTimeFormat(undefined, layouts[layout]));

/** @param {ParentNode} root */
export function showLocalTimes(root) {
  for (const time of root.querySelectorAll("time")) {
    const at = new Date(time.dateTime);
    const layout = time.dataset.layout ?? "full";
    const isOld = at.getFullYear() !== new Date().getFullYear() && Math.abs(Date.now() - at.getTime()) > 90 * 864e5;
    time.textContent = isOld && (layout === "short" || layout === "day") ? at.toLocaleDateString(undefined, { dateStyle: "medium" }) : format(layout).format(at);
    time.title = at.toString();
  }
}

// The server counts days in the visitor's zone, and needs to be told of it.
const zoneCookie = `lenscol-zone=${Intl.DateTimeFormat().resolvedOptions().timeZone}`;
const isZoneKnown = () => document.cookie.split("; ").includes(zoneCookie);
if (!isZoneKnown()) {
  document.cookie = `${zoneCookie}; path=/; max-age=31536000; samesite=lax`;
  if (isZoneKnown() && one("[data-stale-after]")) location.reload();
}

showLocalTimes(document);
