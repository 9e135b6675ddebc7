// Loads parts of a page: a region with other parameters, or what was held back for being long.

import { all, on, one, Refusal } from "./dom.js";
import { showLocalTimes } from "./times.js";

/** @param {string | URL} url */
export async function load(url) {
  const response = await fetch(url, { headers: { "Lens-Fragment": "1" } }).catch(() => {
    throw new Refusal("The server cannot be reached.", 0);
  });
  if (response.status === 205) throw new Refusal("This has changed. Reload the page.", response.status);
  const template = document.createElement("template");
  template.innerHTML = await response.text();
  if (!response.ok) throw new Refusal(one("[data-reason]", template.content)?.textContent ?? response.statusText, response.status);
  showLocalTimes(template.content);
  return template.content;
}

/** Loads a region as a URL has it. @param {HTMLElement} region @param {string | URL} page */
export async function loadRegion(region, page) {
  const url = new URL(page);
  url.searchParams.set("part", region.dataset.part ?? "");
  return /** @type {HTMLElement} */ ((await load(url)).firstElementChild);
}

/** Replaces a region, keeping the focus and whatever has the same version. @param {HTMLElement} region @param {HTMLElement} fresh @param {boolean} keepScroll */
export function replace(region, fresh, keepScroll) {
  const kept = new Map();
  for (const element of all("[data-version]", fresh)) {
    const old = document.getElementById(element.id);
    if (old && old.dataset.version === element.dataset.version) kept.set(element, old);
  }
  if (fresh.children.length === 1 && kept.has(fresh.children[0])) return;
  const focused = /** @type {HTMLElement | null} */ (document.activeElement);
  const scrolled = keepScroll ? all(".scrolls[id]").map((pane) => ({ id: pane.id, top: pane.scrollTop })) : [];
  for (const [element, old] of kept) if (fresh.contains(element)) element.replaceWith(old);
  region.replaceWith(fresh);
  for (const { id, top } of scrolled) document.getElementById(id)?.scrollTo({ top });
  (focused?.isConnected ? focused : document.getElementById(focused?.id ?? ""))?.focus({ preventScroll: true });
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
    (link.closest("[data-stand-in]") ?? link).replaceWith(content);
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
