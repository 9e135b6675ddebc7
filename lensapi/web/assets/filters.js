// Keeps a toolbar's controls and the URL the same.

import { all, on, one } from "./dom.js";

/** @param {string} selector @param {ParentNode} root */
const inputs = (selector, root = document) => /** @type {HTMLInputElement[]} */ (all(selector, root));

// A time is typed as a local date and a time of day, and sent from a hidden field, in UTC.
for (const field of all("[data-time]")) {
  const [sent, date, clock] = inputs("input", field);
  const at = new Date(sent.value);
  if (!isNaN(at.getTime())) {
    const local = new Date(at.getTime() - at.getTimezoneOffset() * 60_000).toISOString();
    [date.value, clock.value] = [local.slice(0, 10), local.slice(11, 19).replace(/:00$/, "")];
  }
  field.addEventListener("change", () => {
    const typed = new Date(`${date.value}T${clock.value || "00:00"}`);
    sent.value = isNaN(typed.getTime()) ? "" : typed.toISOString();
  });
}

on("change", "select[data-submit]", (select) => {
  const form = select.closest("form");
  if (form && select.matches("[name=range]")) for (const sent of inputs("[data-time] [type=hidden]", form)) sent.value = "";
  form?.requestSubmit();
});

on("change", "form.toolbar .menu", (menu) => (menu.dataset.changed = "true"));

/** Closing a menu applies what was changed in it, which would otherwise wait there unseen. @param {HTMLElement} menu */
export function applyChanges(menu) {
  if (menu.dataset.changed) menu.closest("form")?.requestSubmit();
}
on("click", ".toolbar .menu[open] > summary", (summary) => applyChanges(/** @type {HTMLElement} */ (summary.parentElement)));

// Going back may bring a page back as it was left: with the controls of the page that came after it.
addEventListener("pageshow", (event) => event.persisted && one("[data-submit]") && location.reload());
