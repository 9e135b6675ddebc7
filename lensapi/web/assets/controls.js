// Buttons, menus and chart readings.

import { all, on, one, toast } from "./dom.js";
import { applyChanges } from "./filters.js";
import { load } from "./parts.js";
import { format } from "./times.js";

on("click", "[data-copy], [data-copy-from]", async (button) => {
  const text = button.dataset.copy ?? (await load(button.dataset.copyFrom ?? "")).textContent ?? "";
  // Browsers offer the clipboard only to localhost and HTTPS.
  if (!navigator.clipboard) return toast("Copying needs HTTPS or localhost.");
  await navigator.clipboard.writeText(text).then(() => toast("Copied"), () => toast("The browser refused to copy."));
});

on("click", "[data-toggle-theme]", () => {
  const root = document.documentElement;
  root.dataset.theme = getComputedStyle(root).colorScheme === "dark" ? "light" : "dark";
  document.cookie = `lenscol-theme=${root.dataset.theme}; path=/; max-age=31536000; samesite=lax`;
});

on("click", "[data-toggle-markdown]", (button) => {
  document.cookie = `lenscol-markdown=${button.ariaPressed === "true" ? "" : "1"}; path=/; max-age=31536000; samesite=lax`;
  location.reload();
});

/** @param {Element | null} clicked */
export function closeMenus(clicked) {
  for (const menu of all(".menu[open]")) {
    if (menu.contains(clicked)) continue;
    menu.removeAttribute("open");
    // A control that was clicked decides for itself where the page goes.
    if (!clicked?.closest("a, button, input, select")) applyChanges(menu);
  }
}
on("click", "body", (_, event) => closeMenus(/** @type {Element} */ (event.target)));

on("pointerover", "body", (_, event) => {
  one(".reading")?.remove();
  const bar = /** @type {Element} */ (event.target).closest("[data-reading]");
  if (!(bar instanceof SVGElement)) return;
  const tip = document.createElement("div");
  tip.className = "reading";
  tip.textContent = format("short").formatRange(new Date(bar.dataset.from ?? ""), new Date(bar.dataset.to ?? "")) + bar.dataset.reading;
  document.body.append(tip);
  const box = bar.getBoundingClientRect();
  const left = box.right + tip.offsetWidth + 16 < innerWidth ? box.right + 8 : box.left - tip.offsetWidth - 8;
  tip.style.translate = `${Math.max(left, 0) + scrollX}px ${box.top + scrollY}px`;
});
