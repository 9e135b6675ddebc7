// Pages are rendered by the server. This script swaps parts of them, keeps them live, shows times in
// the visitor's zone, and adds the keyboard. The markup asks for each with a data attribute.

/** @param {string} selector @param {ParentNode} root @returns {HTMLElement[]} */
const all = (selector, root = document) => Array.from(root.querySelectorAll(selector));

/** @param {string} selector @param {ParentNode} root @returns {HTMLElement | null} */
const one = (selector, root = document) => root.querySelector(selector);

/**
 * Handles an event on any element that matches, now or later.
 * @template {keyof DocumentEventMap} T
 * @param {T} type @param {string} selector @param {(element: HTMLElement, event: DocumentEventMap[T]) => unknown} handle
 */
function on(type, selector, handle) {
  document.addEventListener(type, async (event) => {
    const element = event.target instanceof Element && event.target.closest(selector);
    try {
      if (element) await handle(/** @type {HTMLElement} */ (element), event);
    } catch (error) {
      toast(error instanceof Refusal ? error.message : "The server cannot be reached.");
    }
  }, true);
}

let toastTimer = 0;

/** @param {string} text */
function toast(text) {
  const box = /** @type {HTMLElement} */ (one("#toast"));
  box.textContent = text;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => box.replaceChildren(), 3000);
}

// Times

/** @type {Intl.DateTimeFormatOptions} */
const day = { month: "short", day: "numeric" };
/** @type {Intl.DateTimeFormatOptions} */
const clock = { hour: "2-digit", minute: "2-digit" };
/** @type {Record<string, Intl.DateTimeFormatOptions>} */
const layouts = {
  day,
  clock,
  short: { ...day, ...clock },
  full: { ...day, ...clock, year: "numeric", second: "2-digit" },
  precise: { ...clock, second: "2-digit", fractionalSecondDigits: 3 },
};
/** @type {Record<string, Intl.DateTimeFormat>} */
const formats = {};

/** @param {string} layout */
const format = (layout) => (formats[layout] ??= new Intl.DateTimeFormat(undefined, layouts[layout]));

/** @param {ParentNode} root */
function showLocalTimes(root) {
  for (const time of root.querySelectorAll("time")) {
    const at = new Date(time.dateTime);
    const layout = time.dataset.layout ?? "full";
    const isOld = at.getFullYear() !== new Date().getFullYear() && Math.abs(Date.now() - at.getTime()) > 90 * 864e5;
    time.textContent = isOld && (layout === "short" || layout === "day") ? at.toLocaleDateString(undefined, { dateStyle: "medium" }) : format(layout).format(at);
    time.title = at.toString();
  }
}

/** The hidden field that holds, in UTC, what a visible one shows in local time. @param {HTMLElement} field */
const utcField = (field) => /** @type {HTMLInputElement} */ (field.previousElementSibling);

for (const field of /** @type {HTMLInputElement[]} */ (all("[data-time-of]"))) {
  const at = new Date(utcField(field).value);
  if (!isNaN(at.getTime())) field.valueAsNumber = at.getTime() - at.getTimezoneOffset() * 60_000;
  field.addEventListener("change", () => (utcField(field).value = field.value && new Date(field.value).toISOString()));
}

// Parts

class Refusal extends Error {
  /** @param {string} reason @param {number} status */
  constructor(reason, status) {
    super(reason);
    this.status = status;
  }
}

/** @param {string | URL} url */
async function load(url) {
  const response = await fetch(url, { headers: { "Lens-Fragment": "1" } });
  const template = document.createElement("template");
  template.innerHTML = await response.text();
  if (!response.ok) throw new Refusal(one("[data-reason]", template.content)?.textContent ?? response.statusText, response.status);
  showLocalTimes(template.content);
  return template.content;
}

/** Loads a region as a URL has it. @param {HTMLElement} region @param {string | URL} page */
async function loadRegion(region, page) {
  const url = new URL(page);
  url.searchParams.set("part", region.dataset.part ?? "");
  return /** @type {HTMLElement} */ ((await load(url)).firstElementChild);
}

/** Replaces a region, keeping the focus and whatever has the same version. @param {HTMLElement} region @param {HTMLElement} fresh @param {boolean} keepScroll */
function replace(region, fresh, keepScroll) {
  const kept = new Map();
  const versioned = all("[data-version]", fresh);
  for (const element of versioned) {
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

/** @param {MouseEvent} event */
const opensElsewhere = (event) => event.ctrlKey || event.metaKey || event.shiftKey || event.altKey;

on("click", "a[data-swap]", async (link, event) => {
  const id = link.dataset.swap ?? "";
  if (opensElsewhere(event) || !document.getElementById(id)) return;
  event.preventDefault();
  if (link.dataset.span !== undefined) markSelection(link.dataset.span);
  await swap(id, new URL(/** @type {HTMLAnchorElement} */ (link).href).searchParams);
  if (id !== "panel") return;
  one("#tree [aria-current]")?.scrollIntoView({ block: "nearest" });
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
    (link.parentElement?.closest("[data-stand-in]") ?? link).replaceWith(content);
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

// Live updates

let paused = false;
let lastChange = "";

/** Reports that an update would take something away from under the visitor. @param {HTMLElement} region */
const inUse = (region) =>
  !getSelection()?.isCollapsed || one(".menu[open], textarea:focus, input[type=search]:focus, [aria-busy]", region) !== null;

async function refresh() {
  const region = one("[data-live]");
  if (!region || paused || document.hidden || inUse(region)) return;
  // A task changes without any span arriving.
  const change = one("[data-busy]") ? String(Date.now()) : (await load("/changes")).textContent ?? "";
  if (change === lastChange) return;
  const page = location.href;
  const fresh = await loadRegion(region, page);
  if (page !== location.href || inUse(region)) return;
  lastChange = change;
  replace(region, fresh, true);
}

async function keepLive() {
  const began = performance.now();
  try {
    await refresh();
  } catch (error) {
    // The page has become another, or the visitor was signed out. Any other failure may pass.
    if (error instanceof Refusal && [401, 404].includes(error.status)) return location.reload();
  }
  // A slow query is asked less often.
  setTimeout(keepLive, (one("[data-busy]") ? 400 : 2000) + 5 * (performance.now() - began));
}

on("click", "[data-toggle-live]", (button) => {
  paused = !paused;
  button.ariaPressed = String(!paused);
  button.textContent = paused ? "Paused" : "Live";
});

// Controls

on("change", "select[data-submit]", (select) => select.closest("form")?.requestSubmit());

function allowComparing() {
  one("[data-needs-two]")?.toggleAttribute("disabled", all("[form=compare]:checked").length !== 2);
}
on("change", "[form=compare]", allowComparing);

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
function closeMenus(except) {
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

// Keyboard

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
    one(".menu[open] > summary")?.focus();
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

showLocalTimes(document);
allowComparing();
one("#tree [aria-current]")?.scrollIntoView({ block: "nearest" });
setTimeout(keepLive, 400);
