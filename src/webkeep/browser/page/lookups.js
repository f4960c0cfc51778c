// What the page's scripts looked for, by which the crawl tells which other pages they would treat differently.

import { fromTab, watch } from "./base.js";

const MOST_NOTED = 500;
/** @type {Set<string>[]} */
export const [selectors, names, patterns, texts, listeners] = [new Set(), new Set(), new Set(), new Set(), new Set()];
export let isOurs = false;
/** @type {(set: Set<string>, value: unknown) => unknown} */
const note = (set, value) => isOurs || set.size >= MOST_NOTED || set.add(String(value));

/** What `action` looks for is not noted. @type {<T>(action: () => T) => T} */
export const quietly = (action) => {
  const before = isOurs;
  isOurs = true;
  try {
    return action();
  } finally {
    isOurs = before;
  }
};

watch(EventTarget.prototype, "addEventListener", (_, type) => listeners.add(type));

function watchQueries() {
  for (const { prototype } of [Document, Element]) {
    for (const name of ["querySelector", "querySelectorAll"]) watch(prototype, name, (_, query) => note(selectors, query));
    watch(prototype, "getElementsByClassName", (_, name) => note(names, name));
    watch(prototype, "getElementsByTagName", (_, name) => note(names, name));
  }
  watch(Document.prototype, "getElementById", (_, id) => note(names, `#${id}`));
  watch(DOMTokenList.prototype, "contains", (_, name) => note(names, name));
  for (const method of ["getAttribute", "hasAttribute"]) watch(Element.prototype, method, (_, name) => note(names, name));
}

function watchSearches() {
  /** @param {unknown} sought */
  const notePattern = (sought) => note(patterns, sought instanceof RegExp ? sought.source : RegExp.escape?.(String(sought)) ?? sought);
  for (const name of ["includes", "indexOf", "startsWith", "endsWith", "match", "matchAll", "search", "split", "replace", "replaceAll"]) {
    watch(String.prototype, name, (text, sought) => texts.has(text) && notePattern(sought));
  }
  for (const name of ["exec", "test"]) watch(RegExp.prototype, name, (pattern, text) => texts.has(text) && notePattern(pattern));
  for (const name of /** @type {const} */ (["trim", "toLowerCase"])) {
    const method = String.prototype[name];
    watch(String.prototype, name, (text) => texts.has(text) && texts.add(method.call(text)));
  }
}

/** @type {[{ prototype: Node }, string][]} */
const TEXT_PROPERTIES = [[Node, "textContent"], [Node, "nodeValue"], [CharacterData, "data"], [HTMLElement, "innerText"], [Element, "innerHTML"]];
function watchText() {
  for (const [{ prototype }, name] of TEXT_PROPERTIES) {
    const property = Object.getOwnPropertyDescriptor(prototype, name);
    Object.defineProperty(prototype, name, {
      ...property,
      get() {
        const text = property?.get?.call(this);
        if (!isOurs && text?.length > 3 && texts.size < 20 * MOST_NOTED) {
          if (!texts.size) watchSearches(); // It slows every string, so only pages that read text pay.
          texts.add(text);
        }
        return text;
      },
    });
  }
}

if (fromTab.__webkeepNotesLookups) {
  watchQueries();
  watchText();
}
