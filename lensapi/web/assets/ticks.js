// The two turns that are ticked for comparing stay ticked across filters, pages and updates.

import { all, on, one } from "./dom.js";

const ticksKey = "lenscol-ticks";

/** @returns {string[]} */
const ticks = () => JSON.parse(sessionStorage.getItem(ticksKey) ?? "[]");

export function showTicks() {
  const button = one("[data-compare]");
  if (!button) return;
  const ticked = ticks();
  for (const box of /** @type {HTMLInputElement[]} */ (all("[data-tick]"))) box.checked = ticked.includes(box.value);
  button.toggleAttribute("disabled", ticked.length !== 2);
  one("span", button)?.replaceChildren(ticked.length ? `Compare (${ticked.length} of 2)` : "Compare");
}

on("change", "[data-tick]", (element) => {
  const box = /** @type {HTMLInputElement} */ (element);
  const others = ticks().filter((turn) => turn !== box.value);
  sessionStorage.setItem(ticksKey, JSON.stringify(box.checked ? [...others, box.value].slice(-2) : others));
  showTicks();
});

on("click", "[data-compare]", () => {
  const turns = new URLSearchParams(ticks().map((turn) => ["turn", turn]));
  sessionStorage.removeItem(ticksKey);
  location.assign(`/compare?${turns}`);
});

showTicks();
