// Keeps the live region of a page up to date.

import { on, one, Refusal } from "./dom.js";
import { load, loadUpdate, update } from "./parts.js";
import { showTicks } from "./ticks.js";

let paused = false;
let reachable = true;
let shown = document.body.dataset.shows;
let shownAt = Date.now();

/** Reports that an update would take something away from under the visitor. @param {HTMLElement} region */
const inUse = (region) =>
  !getSelection()?.isCollapsed || one(".menu[open], input[type=search]:focus, [aria-busy]", region) !== null;

/** A task changes without any span arriving, and so does a range of time. */
const isStale = () => one("[data-busy]") || Date.now() - shownAt > Number(one("[data-stale-after]")?.dataset.staleAfter);

async function refresh() {
  const region = one("[data-live]");
  if (!region || paused || document.hidden) return;
  const version = (await load("/changes")).textContent ?? "";
  showState(true);
  if ((version === shown && !isStale()) || inUse(region)) return;
  const page = location.href;
  const fresh = await loadUpdate(region, page);
  if (page !== location.href || paused || inUse(region)) return;
  [shown, shownAt] = [version, Date.now()];
  await update(region, fresh);
  showTicks();
}

/** @param {boolean} answers */
function showState(answers) {
  reachable = answers;
  const button = one("[data-toggle-live]");
  if (!button) return;
  const state = paused ? "Paused" : reachable ? "Live" : "Offline";
  button.ariaPressed = String(!paused);
  button.classList.toggle("offline", state === "Offline");
  if (button.textContent !== state) button.textContent = state;
}

async function keepLive() {
  const began = performance.now();
  const hung = setTimeout(showState, 15_000, false);
  try {
    await refresh();
  } catch (error) {
    // The page has become another, or the visitor was signed out. Any other failure may pass.
    if (error instanceof Refusal && !paused && [205, 404].includes(error.status)) return location.reload();
    showState(false);
  } finally {
    clearTimeout(hung);
  }
  // A slow query is asked less often.
  setTimeout(keepLive, (one("[data-busy]") ? 400 : 2000) + Math.min(5 * (performance.now() - began), 30_000));
}

// A reload must not overtake a write.
on("submit", "form[method=post]", () => (paused = true));

on("click", "[data-toggle-live]", () => {
  paused = !paused;
  showState(reachable);
});

setTimeout(keepLive, 400);
