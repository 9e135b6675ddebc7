// Loads parts of a page: a region with other parameters, or what was held back for being long.

import { all, on, one, Refusal } from "./dom.js";
import { isUnchanged, morph } from "./morph.js";
import { showLocalTimes } from "./times.js";

/** @param {Response} response */
async function contentOf(response) {
  const template = document.createElement("template");
  template.innerHTML = await response.text();
  return template.content;
}

/** Fetches, and throws a Refusal for all but a success. @param {string | URL} url @param {RequestInit} options */
export async function request(url, options = {}) {
  const response = await fetch(url, { ...options, headers: { ...options.headers, "Lens-Fragment": "1" } }).catch(() => {
    throw new Refusal("The server cannot be reached.", 0);
  });
  if (response.status === 205) throw new Refusal("This has changed. Reload the page.", response.status);
  if (!response.ok) throw new Refusal(one("[data-reason]", await contentOf(response))?.textContent ?? response.statusText, response.status);
  return response;
}

/** @param {string | URL} url */
export async function load(url) {
  const content = await contentOf(await request(url));
  showLocalTimes(content);
  return content;
}

/** Loads a region as a URL has it. @param {HTMLElement} region @param {string | URL} page */
async function loadRegion(region, page) {
  const url = new URL(page);
  url.searchParams.set("part", region.dataset.part ?? "");
  return /** @type {HTMLElement} */ ((await load(url)).firstElementChild);
}

/** @param {HTMLElement} link */
const pathOf = (link) => new URL(link.getAttribute("href") ?? "", location.href).searchParams.get("part") ?? "";

/** Puts a part in the place of its link, whose parent remembers that. @param {HTMLElement} link @param {DocumentFragment} content */
function fill(link, content) {
  const standIn = link.closest("[data-stand-in]") ?? link;
  const parent = standIn.parentElement;
  if (!parent) return;
  parent.dataset.loaded = `${parent.dataset.loaded ?? ""} ${pathOf(link)}`;
  // A list that has grown may have shown some of these already.
  const items = new Set(Array.from(content.children, (item) => item.getAttribute("data-item")));
  for (const shown of all(":scope > [data-item]", parent)) if (items.has(shown.dataset.item ?? "")) shown.remove();
  standIn.replaceWith(content);
}

/** Loads a region with all the parts that the visitor has loaded in it. @param {HTMLElement} region @param {string} page */
export async function loadUpdate(region, page) {
  const fresh = await loadRegion(region, page);
  for (const element of all("[id][data-version]", fresh)) {
    const old = document.getElementById(element.id);
    if (old && isUnchanged(old, element)) element.dataset.unchanged = "";
  }
  const done = new Set();
  for (;;) {
    const loaded = new Set(all("[data-loaded]", region).flatMap((parent) => parent.dataset.loaded?.split(" ")));
    const link = all("a[data-more]:not([data-unchanged] *)", fresh).find((link) => loaded.has(pathOf(link)) && !done.has(pathOf(link)));
    if (!link) return fresh;
    done.add(pathOf(link));
    fill(link, await load(link.getAttribute("href") ?? ""));
  }
}

/** @param {HTMLElement} region @param {HTMLElement} fresh */
export async function update(region, fresh) {
  morph(region, fresh);
  markSelection();
  await Promise.all(all("details[open] > [data-when-opened]", region).map(loadMore));
}

/** Replaces a region, keeping the focus. @param {HTMLElement} region @param {HTMLElement} fresh @param {boolean} keepScroll */
function replace(region, fresh, keepScroll) {
  const [focused, top] = [document.activeElement?.id, region.scrollTop];
  region.replaceWith(fresh);
  if (keepScroll) fresh.scrollTo({ top });
  if (focused) document.getElementById(focused)?.focus({ preventScroll: true });
  markSelection();
}

/** @type {Record<string, URL>} The latest request for each region, so that a slower, earlier one is dropped. */
const wanted = {};

/** Gives a region new values for the parameters that it owns, and leaves the rest of the URL. @param {string} id @param {URLSearchParams} values */
async function swap(id, values) {
  const region = () => /** @type {HTMLElement} */ (document.getElementById(id));
  const url = (wanted[id] = new URL(location.href));
  for (const name of region().dataset.params?.split(" ") ?? []) {
    const value = values.get(name);
    if (value) url.searchParams.set(name, value);
    else url.searchParams.delete(name);
  }
  history.replaceState(null, "", url);
  region().ariaBusy = "true";
  try {
    const fresh = await loadRegion(region(), url);
    if (wanted[id] === url) replace(region(), fresh, id === "tree");
  } finally {
    if (wanted[id] === url) region().ariaBusy = null;
  }
}

/** Marks the row of the span that the panel shows. @param {string | undefined} span */
function markSelection(span = one("[data-selects]")?.dataset.selects) {
  if (span === undefined) return;
  for (const row of all("[data-span]")) row.ariaCurrent = row.dataset.span === span ? "true" : null;
}

/** @param {ScrollLogicalPosition} block */
const showSelection = (block) => one("#tree [aria-current]")?.scrollIntoView({ block });

/** @param {MouseEvent} event */
const opensElsewhere = (event) => event.ctrlKey || event.metaKey || event.shiftKey || event.altKey;

on("click", "a[data-swap]", async (link, event) => {
  const id = link.dataset.swap ?? "";
  if (opensElsewhere(event) || !document.getElementById(id)) return;
  event.preventDefault();
  if (link.dataset.span !== undefined) markSelection(link.dataset.span);
  await swap(id, new URL(/** @type {HTMLAnchorElement} */ (link).href).searchParams);
  if (id === "tree") return document.getElementById(link.id)?.scrollIntoView({ block: "nearest" });
  if (!one("[data-span][aria-current]")) await swap("tree", new URLSearchParams(location.search));
  showSelection("nearest");
  if (matchMedia("(max-width: 900px)").matches) one("#panel")?.scrollIntoView();
});

on("input", "form[data-swap]", (form) => {
  const values = new URLSearchParams(/** @type {any} */ (new FormData(/** @type {HTMLFormElement} */ (form))));
  return swap(form.dataset.swap ?? "", values);
});
on("submit", "form[data-swap]", (_, event) => event.preventDefault());

/** @param {HTMLElement} link */
async function loadMore(link) {
  if (link.ariaBusy) return;
  link.ariaBusy = "true";
  try {
    const content = await load(/** @type {HTMLAnchorElement} */ (link).href);
    const first = document.activeElement === link ? one("[data-row]", content) : null;
    fill(link, content);
    first?.focus({ preventScroll: true });
    markSelection();
  } finally {
    link.ariaBusy = null;
  }
}

on("click", "a[data-more]", (link, event) => {
  event.preventDefault();
  return loadMore(link);
});

on("toggle", "details[open]", async (details, event) => {
  const link = one(":scope > [data-when-opened], :scope > .menu-body > [data-when-opened]", details);
  if (link && event.target === details) await loadMore(link);
});

on("scroll", "#tree", async (tree) => {
  const more = one(":scope > [data-more]:last-child", tree);
  if (more && more.offsetTop < tree.scrollTop + 2 * tree.clientHeight) await loadMore(more);
});

showSelection("center");
