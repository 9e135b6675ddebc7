// Offers the keys of attributes as one is typed, and after an equals sign that key's values.

import { on, one } from "./dom.js";
import { load } from "./parts.js";

let timer = 0;

/** @param {HTMLElement} field */
async function suggest(field) {
  const input = /** @type {HTMLInputElement} */ (field);
  const typed = input.value;
  clearTimeout(timer);
  await new Promise((resolve) => (timer = setTimeout(resolve, 120)));
  const options = await load(`/suggestions?${new URLSearchParams({ typed })}`);
  if (input.value === typed) one("#attributes")?.replaceChildren(options);
}

on("focusin", "[list=attributes]", suggest);
on("input", "[list=attributes]", suggest);
