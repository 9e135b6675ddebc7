// Times are sent in UTC, and shown in the visitor's zone.

import { all } from "./dom.js";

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

/** The hidden field that holds, in UTC, what a visible one shows in local time. @param {HTMLElement} field */
const utcField = (field) => /** @type {HTMLInputElement} */ (field.previousElementSibling);

for (const field of /** @type {HTMLInputElement[]} */ (all("[data-time-of]"))) {
  const at = new Date(utcField(field).value);
  if (!isNaN(at.getTime())) field.valueAsNumber = at.getTime() - at.getTimezoneOffset() * 60_000;
  field.addEventListener("change", () => (utcField(field).value = field.value && new Date(field.value).toISOString()));
}

showLocalTimes(document);
