// What every other module needs.

/** @param {string} selector @param {ParentNode} root @returns {HTMLElement[]} */
export const all = (selector, root = document) => Array.from(root.querySelectorAll(selector));

/** @param {string} selector @param {ParentNode} root @returns {HTMLElement | null} */
export const one = (selector, root = document) => root.querySelector(selector);

/** An answer of the server that is not the part that was asked for. */
export class Refusal extends Error {
  /** @param {string} reason @param {number} status */
  constructor(reason, status) {
    super(reason);
    this.status = status;
  }
}

/**
 * Handles an event on any element that matches, now or later.
 * @template {keyof DocumentEventMap} T
 * @param {T} type @param {string} selector @param {(element: HTMLElement, event: DocumentEventMap[T]) => unknown} handle
 */
export function on(type, selector, handle) {
  document.addEventListener(type, async (event) => {
    const element = event.target instanceof Element && event.target.closest(selector);
    try {
      if (element) await handle(/** @type {HTMLElement} */ (element), event);
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      toast(error.message);
    }
  }, true);
}

let toastTimer = 0;

/** @param {string} text */
export function toast(text) {
  const box = /** @type {HTMLElement} */ (one("#toast"));
  box.textContent = text;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => box.replaceChildren(), 3000);
}
