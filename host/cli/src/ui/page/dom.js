// Builds and updates elements. Text only ever enters the page as text nodes and attribute values.

/** @typedef {Node | string | number | false | null | undefined | Content[]} Content */

const SVG = new Set(["svg", "path", "rect", "title"]);

/** Control characters, and those that reorder the text around them. */
const ACTIVE = /[^\P{Cc}\n\t]|[\u2028-\u202e\u2066-\u2069]/gu;

/** @param {string} text */
export const inert = (text) => text.replace(ACTIVE, (it) => `\\u${it.charCodeAt(0).toString(16).padStart(4, "0")}`);

/**
 * @param {string} selector A tag and its classes, such as `p.muted`.
 * @param {Record<string, unknown>} [attributes] Those that are false or absent are left out.
 * @param {...Content} content
 * @returns {Element}
 */
export function element(selector, attributes = {}, ...content) {
  const [tag, ...classes] = selector.split(".").filter(Boolean);
  const made = SVG.has(tag) ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
  if (classes.length > 0) made.classList.add(...classes);
  for (const [name, value] of Object.entries(attributes)) {
    if (value != null && value !== false) made.setAttribute(name, value === true ? "" : String(value));
  }
  for (const item of content.flat(Infinity)) {
    if (item instanceof Node) made.append(item);
    else if (item != null && item !== false && item !== "") made.append(inert(String(item)));
  }
  return made;
}

/**
 * Makes `shown` look like `wanted`, and keeps the nodes that it can. A refresh therefore disturbs
 * neither the focus, a selection, a scroll position nor what is being typed.
 * @param {Node} shown
 * @param {Node} wanted
 */
export function update(shown, wanted) {
  if (shown.isEqualNode(wanted)) return;
  if (shown.nodeName !== wanted.nodeName || !(shown instanceof Element)) return shown.replaceWith(wanted);
  for (const name of shown.getAttributeNames()) if (!wanted.hasAttribute(name)) shown.removeAttribute(name);
  for (const { name, value } of wanted.attributes)
    if (shown.getAttribute(name) !== value) shown.setAttribute(name, value);
  const [before, after] = [[...shown.childNodes], [...wanted.childNodes]];
  after.forEach((child, index) => (before[index] ? update(before[index], child) : shown.append(child)));
  before.slice(after.length).forEach((child) => child.remove());
}
