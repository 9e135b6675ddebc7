// A control names its shortcut in data-key. Rows, marked data-row, are walked with j and k.

import { closeMenus } from "./controls.js";
import { all, one } from "./dom.js";

/** Moves to a neighbouring row. In a turn, that selects its span. @param {number} step */
function move(step) {
  const rows = all("[data-row]");
  const from = rows.findIndex((row) => (one("[data-selects]") ? row.ariaCurrent : row === document.activeElement));
  const row = rows[from < 0 ? 0 : from + step];
  if (!row) return step > 0 && one("#tree > [data-more]:last-child")?.click();
  row.focus();
  if (one("[data-selects]")) row.click();
}

let lastKey = "";

document.addEventListener("keydown", (event) => {
  const target = /** @type {HTMLElement} */ (event.target);
  if (event.key === "Escape") {
    one(".menu[open] > summary")?.focus(); // which also commits what was being typed
    closeMenus(null);
    if (target.matches("input, textarea")) target.blur();
  }
  if (event.ctrlKey || event.metaKey || event.altKey || target.matches("input:not([type=checkbox]), textarea, select")) return;
  const keys = lastKey === "g" ? `g ${event.key}` : event.key;
  lastKey = keys;
  const control = all("[data-key]").find((element) => element.dataset.key === keys);
  if (control instanceof HTMLInputElement) control.select();
  else if (control) control.click();
  else if (keys === "j" || keys === "k") move(keys === "j" ? 1 : -1);
  else if (keys === "f") one(".fall-row:has([aria-current]) a.fall-fold")?.click();
  else return;
  event.preventDefault();
});
