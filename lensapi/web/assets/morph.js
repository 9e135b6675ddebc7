// Brings an element up to date in place, so that what the visitor has opened, typed, focused or scrolled stays.

/** Among its siblings, a node is known by its id or data-item, or else only by its place. @param {Node} node */
const keyOf = (node) => (node instanceof Element && (node.id || node.getAttribute("data-item"))) || "";

/** @param {Node} node */
const kindOf = (node) => node.nodeName + (node instanceof Element ? (node.classList[0] ?? "") : "");

/** Reports that an element is as it was, by its own word. @param {Element} old @param {Element} fresh */
export const isUnchanged = (old, fresh) => fresh.hasAttribute("data-version") && old.getAttribute("data-version") === fresh.getAttribute("data-version");

/** Reports an item of a growing list that the visitor has open or in view. @param {Node} node */
function isBeingRead(node) {
  if (!(node instanceof Element) || !node.matches(".beat[data-item]")) return false;
  const box = node.getBoundingClientRect();
  return node.matches("[open], :has([open])") || (box.bottom > 0 && box.top < innerHeight);
}

/** @param {Node} old @param {Node} fresh */
export function morph(old, fresh) {
  if (!(old instanceof Element && fresh instanceof Element)) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    return;
  }
  if (isUnchanged(old, fresh)) return;
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open" || value === old.getAttribute(name)) continue;
    if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
  morphChildren(old, fresh);
}

/** @param {Element} old @param {Element} fresh */
function morphChildren(old, fresh) {
  /** @type {Map<string, ChildNode[]>} */
  const spare = new Map();
  /** @param {Node} node */
  const nameOf = (node) => `${kindOf(node)} ${keyOf(node)}`;
  for (const child of old.childNodes) spare.get(nameOf(child))?.push(child) ?? spare.set(nameOf(child), [child]);
  const pairs = Array.from(fresh.childNodes, (child) => ({ child, match: spare.get(nameOf(child))?.shift() }));

  // An item that is absent from a list with a fold has only been folded away.
  const folds = fresh.querySelector(":scope > [data-more]") !== null;
  const unmatched = new Set([...spare.values()].flat());
  for (const child of unmatched) if (!folds || !isBeingRead(child)) child.remove();

  // Moving an element would lose its focus and its scroll, so matches stay put and the rest goes around them.
  let next = old.firstChild;
  for (const { child, match } of pairs) {
    while (match instanceof Element && next && next !== match && (unmatched.has(next) || !(next instanceof Element))) next = next.nextSibling;
    if (match && match === next) next = next.nextSibling;
    else old.insertBefore(match ?? child, next);
    if (match) morph(match, child);
  }
}
