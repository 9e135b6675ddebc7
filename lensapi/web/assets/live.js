// Keeps the live region of a page up to date.

import { on, one, Refusal } from "./dom.js";
import { load, loadRegion, replace } from "./parts.js";

let paused = false;
let shown = document.body.dataset.shows;

/** Reports that an update would take something away from under the visitor. @param {HTMLElement} region */
const inUse = (region) =>
  !getSelection()?.isCollapsed || one(".menu[open], textarea:focus, input[type=search]:focus, [aria-busy]", region) !== null;

async function refresh() {
  const region = one("[data-live]");
  if (!region || paused || document.hidden || inUse(region)) return;
  // A task changes without any span arriving.
  const version = one("[data-busy]") ? String(Date.now()) : (await load("/changes")).textContent ?? "";
  if (version === shown) return;
  const page = location.href;
  const fresh = await loadRegion(region, page);
  if (page !== location.href || inUse(region)) return;
  shown = version;
  replace(region, fresh, true);
}

async function keepLive() {
  const began = performance.now();
  try {
    await refresh();
  } catch (error) {
    // The page has become another, or the visitor was signed out. Any other failure may pass.
    if (error instanceof Refusal && !paused && [205, 404].includes(error.status)) return location.reload();
  }
  // A slow query is asked less often.
  setTimeout(keepLive, (one("[data-busy]") ? 400 : 2000) + 5 * (performance.now() - began));
}

// A reload must not overtake a write.
on("submit", "form[method=post]", () => (paused = true));

on("click", "[data-toggle-live]", (button) => {
  paused = !paused;
  button.ariaPressed = String(!paused);
  button.textContent = paused ? "Paused" : "Live";
});

setTimeout(keepLive, 400);
