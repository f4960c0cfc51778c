// What the page showed, including what it has since taken away.

import { flags, intercept, listen } from "./base.js";
import { quietly } from "./lookups.js";

const REFERRING = "[href],[src],[srcset],[style*='url('],[poster],[data-src],style";
/** @type {[Document, ...ShadowRoot[]]} */
export const roots = [document];
/** Each base URL, with the markup that was seen under it. @type {[string, string][]} */
export const harvested = [];
const changed = /** @type {Set<Element>} */ (new Set());
const seenRules = new Set();
let markup = /** @type {string[]} */ ([]);
let isFirstHarvest = true;

const changes = new MutationObserver((records) => {
  for (const { addedNodes, attributeName, target } of records) {
    for (const node of attributeName ? [target] : addedNodes) {
      const element = node instanceof Element ? node : node.parentElement?.closest("style");
      if (!element) continue;
      if (element.matches("script[src],link[href],iframe[src]")) flags.hasAsked = true;
      if (!attributeName) changed.add(element);
      else if (element.matches(REFERRING)) markup.push(element.outerHTML.slice(0, -element.innerHTML.length - 1) + ">");
    }
  }
});
/** @param {Node} root */
const observe = (root) =>
  changes.observe(root, { subtree: true, childList: true, attributeFilter: ["href", "src", "srcset", "poster"] });
listen.call(document, "DOMContentLoaded", () => observe(document));
intercept(Element.prototype, "attachShadow", {
  apply(...call) {
    const root = Reflect.apply(...call);
    roots.push(root);
    observe(root);
    return root;
  },
});
export const shadowRoots = () => /** @type {ShadowRoot[]} */ (roots.slice(1));
/** @param {string} selector */
export const everywhere = (selector) => roots.flatMap((root) => [...quietly(() => root.querySelectorAll(selector))]);

/** What a reader sees, including the text of shadow roots. */
export function shownText() {
  const shadows = shadowRoots().flatMap((root) => [...root.children].filter((child) => child.checkVisibility()));
  return /** @type {HTMLElement[]} */ ([document.body, ...shadows]).map((element) => element?.innerText ?? "").join("\n");
}

/** Those that it has added since the last harvest, even if it has taken them away again. */
export const addedLinks = () => [...changed].flatMap((element) => [...(element.matches("a[href]") ? [element] : element.querySelectorAll("a[href]"))]);

/** Sets aside what is new with the present base URL, since `pushState` changes what its references mean. */
export function harvest(withSheets = isFirstHarvest) {
  const parts = isFirstHarvest ? [document.documentElement?.outerHTML, ...shadowRoots().map((root) => root.innerHTML)] : markup;
  for (const element of isFirstHarvest ? [] : changed) {
    if (element.matches(REFERRING) || element.querySelector(REFERRING)) parts.push(element.outerHTML);
  }
  const sheets = withSheets ? roots.flatMap((root) => [...root.styleSheets, ...root.adoptedStyleSheets]).filter((sheet) => !sheet.href) : [];
  const rules = sheets.flatMap((sheet) => [...sheet.cssRules].map((rule) => rule.cssText));
  const unseenRules = rules.filter((rule) => rule.includes("url(") && !seenRules.has(rule) && seenRules.add(rule));
  if (unseenRules.length) parts.push(`<style>${unseenRules.join("\n")}</style>`);
  // A reader's click on an older link goes by the new address.
  if (flags.hasMovedItself && withSheets) parts.push(...everywhere("a[href]").map((link) => link.outerHTML));
  flags.hasMovedItself &&= !withSheets;
  [isFirstHarvest, markup] = [false, []];
  changed.clear();
  const last = harvested.at(-1);
  if (last?.[0] === document.baseURI) last[1] += parts.join("");
  else if (parts.length) harvested.push([document.baseURI, parts.join("")]);
}
