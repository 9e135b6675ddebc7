// Buttons, menus and chart readings.

import { all, on, one, toast } from "./dom.js";
import { load } from "./parts.js";
import { format } from "./times.js";

on("change", "select[data-submit]", (select) => select.closest("form")?.requestSubmit());

function allowComparing() {
  one("[data-needs-two]")?.toggleAttribute("disabled", all("[form=compare]:checked").length !== 2);
}
on("change", "[form=compare]", allowComparing);
allowComparing();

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

/** @param {Element | null} except */
export function closeMenus(except) {
  for (const menu of all(".menu[open]")) if (menu !== except) menu.removeAttribute("open");
}
on("click", "body", (_, event) => closeMenus(/** @type {Element} */ (event.target).closest(".menu")));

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
