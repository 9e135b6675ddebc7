// Every form that writes acts once, and gets back what was typed if it is refused or needs a sign-in.

import { all, on, one } from "./dom.js";

const writes = "form[method=post]:not(.signin)";
const draftKey = "lenscol-draft";

/** @typedef {{action: string | null, fields: [string, string][], refused?: boolean}} Draft */

/** A tick is left out, since it may be a confirmation. @param {ParentNode} form */
const typedFields = (form) =>
  /** @type {HTMLInputElement[]} */ (all("textarea, select, input:not([type=hidden], [type=password], [type=checkbox], [type=radio])", form));

/** @param {Draft} draft */
const keep = (draft) => sessionStorage.setItem(draftKey, JSON.stringify(draft));

/** @param {HTMLElement} form */
const keepTyped = (form) => keep({ action: form.getAttribute("action"), fields: typedFields(form).map((field) => [field.name, field.value]) });

function restoreTyped() {
  /** @type {Draft | null} */
  const draft = JSON.parse(sessionStorage.getItem(draftKey) ?? "null");
  if (!draft) return;
  draft.refused ||= one("[data-refused], .signin") !== null;
  const form = all(writes).find((other) => other.getAttribute("action") === draft.action);
  if (draft.refused && !form) return keep(draft);
  sessionStorage.removeItem(draftKey);
  if (!draft.refused || !form) return;
  const typed = new Map(draft.fields);
  for (const field of typedFields(form)) field.value = typed.get(field.name) ?? field.value;
}

let token = "";
let sentAt = -Infinity;

addEventListener("pageshow", () => {
  token = crypto.getRandomValues(new Uint32Array(4)).join("-");
  sentAt = -Infinity;
  restoreTyped();
});

on("input", writes, keepTyped);

on("submit", writes, (form, event) => {
  // The server knows a repeat by its token, but behind a load balancer the repeat may reach another.
  if (event.timeStamp - sentAt < 1000) return event.preventDefault();
  sentAt = event.timeStamp;
  for (const [name, value] of Object.entries({ once: token, shown: document.body.dataset.instance })) {
    one(`[name=${name}]`, form)?.remove();
    form.append(Object.assign(document.createElement("input"), { type: "hidden", name, value }));
  }
  keepTyped(form);
});

// A list of rows grows by an empty copy of its last. The names of a row's fields end in its number.
on("click", "[data-add-row]", (button) => {
  const rows = /** @type {HTMLElement} */ (document.getElementById(button.dataset.addRow ?? ""));
  const row = /** @type {HTMLElement} */ (rows.lastElementChild?.cloneNode(true));
  for (const field of typedFields(row)) {
    field.name = field.name.replace(/\d+$/, String(rows.children.length));
    field.value = field.matches("select") ? "user" : "";
  }
  rows.append(row);
  one("textarea", row)?.focus();
});
