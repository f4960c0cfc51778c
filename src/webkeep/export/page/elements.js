// An element's real attributes name the mirror's files. Scripts read and write the site's values, which lie beside them.

import { adjust, adjustGetter, adjustSetter } from "../../replay/page/hooks.js";
import { baseUrl, here, led, markOf, ownFile } from "./addresses.js";
import { scope } from "./base.js";
import { inStyles, ledAttribute, ledMarkup, LOADED, restored } from "./markup.js";

const MARKED = /^(?:(?:xlink:)?href|src|(?:image)?srcset|poster|data|action|method|content|integrity)$/;
const IN_A_SELECTOR = /\[\s*(href|src|action|method)\s*((?:[~|^$*]?=(?:"(?:\\.|[^"])*"|'(?:\\.|[^'])*'|\\.|[^\]"'])*)?)\]|\[(?:"[^"]*"|'[^']*'|[^\]"'])*\]|(?<=^|[\s,>])base(?![\w-])/gi;
const ELEMENTS = "Anchor Area Base Embed Form Frame IFrame Image Input Link Media Object Script Source Track Video";
export const URL_PARTS = /** @type {const} */ (["protocol", "host", "hostname", "port", "pathname", "search", "hash", "origin"]);
export const { getAttribute, setAttribute, setAttributeNS, removeAttribute } = scope.Element?.prototype ?? {};

/** @type {(element: Element, name: string) => string | null} */
export const attributeOnSite = (element, name) => (MARKED.test(name) ? getAttribute.call(element, markOf(name)) : null) ?? getAttribute.call(element, name);

/** @type {(element: Element, name: string, given: string, real: string | null, set?: (value: string) => void) => void} */
export function setBoth(element, name, given, real, set = (/** @type {string} */ value) => setAttribute.call(element, name, value)) {
  if (real === given) removeAttribute.call(element, markOf(name));
  else setAttribute.call(element, markOf(name), given);
  if (real !== null) set(real);
}

/** @type {(element: Element, name: string, value: unknown, set?: (value: string) => void) => void} */
const setOnSite = (element, name, value, set) => setBoth(element, name, String(value), ledAttribute(element.localName, name, String(value)), set);

/** @type {(element: Element, name: string) => URL | undefined} */
function urlIn(element, name) {
  const [given, base] = [attributeOnSite(element, name), baseUrl()];
  if (!given && name === "action") return here();
  if (element.localName === "base") return base;
  return given !== null && URL.canParse(given, base) ? new URL(given, base) : undefined;
}

function leadAttributes() {
  const { prototype } = Element;
  prototype.getAttribute = function (name) {
    return attributeOnSite(this, name);
  };
  prototype.setAttribute = function (name, value) {
    const known = String(name).toLowerCase();
    if (MARKED.test(known)) setOnSite(this, known, value, (real) => setAttribute.call(this, name, real));
    else setAttribute.call(this, name, value);
  };
  prototype.setAttributeNS = function (space, name, value) {
    if (MARKED.test(name)) setOnSite(this, name, value, (real) => setAttributeNS.call(this, space, name, real));
    else setAttributeNS.call(this, space, name, value);
  };
  prototype.removeAttribute = function (name) {
    if (MARKED.test(name)) removeAttribute.call(this, markOf(name));
    removeAttribute.call(this, name);
  };
}

function leadProperties() {
  for (const { prototype } of ELEMENTS.split(" ").map((name) => scope[`HTML${name}Element`])) {
    for (const property of [...Object.keys(LOADED), "imageSrcset", "action", "integrity"].filter((each) => Object.hasOwn(prototype, each))) {
      const name = property.toLowerCase();
      const isAnAddress = !/srcset|integrity/.test(name);
      adjustGetter(prototype, property, (real, element) => (isAnAddress ? urlIn(element, name)?.href : attributeOnSite(element, name)) ?? real);
      Object.defineProperty(prototype, property, {
        set(value) {
          setOnSite(this, name, value);
        },
      });
    }
  }
  adjustGetter(HTMLFormElement.prototype, "method", (real, form) => getAttribute.call(form, markOf("method"))?.toLowerCase() || real);
  for (const { prototype } of [HTMLAnchorElement, HTMLAreaElement]) {
    prototype.toString = function () {
      return this.href;
    };
    for (const part of URL_PARTS) {
      adjustGetter(prototype, part, (real, link) => urlIn(link, "href")?.[part] ?? real);
      if (part === "origin") continue;
      Object.defineProperty(prototype, part, {
        set(value) {
          const url = urlIn(this, "href");
          if (url) setOnSite(this, "href", Object.assign(url, { [part]: value }));
        },
      });
    }
  }
}

/** It then goes by the site's values, and does not find the `base` that we have added. @param {unknown} selector */
function onSiteValues(selector) {
  if (typeof selector !== "string") return selector;
  return selector.replace(IN_A_SELECTOR, (whole, name, test) => {
    if (!name) return whole[0] === "[" ? whole : "base:not([data-webkeep])";
    const mark = markOf(name.toLowerCase());
    return `:is([${mark}${test}], ${whole}:not([${mark}]))`;
  });
}

function leadSelectors() {
  for (const { prototype } of [Document, DocumentFragment, Element]) {
    for (const name of ["querySelector", "querySelectorAll", "matches", "closest"]) adjust(prototype, name, (selector) => [onSiteValues(selector)]);
  }
  for (const { prototype } of /** @type {any[]} */ ([Document, Element])) {
    const byName = prototype.getElementsByTagName;
    prototype.getElementsByTagName = function (/** @type {string} */ name) {
      return /^base$/i.test(name) ? this.querySelectorAll("base") : byName.call(this, name);
    };
  }
}

function leadMarkup() {
  /** @type {(markup: unknown, ...rest: unknown[]) => unknown[]} */
  const ledFirst = (markup, ...rest) => [ledMarkup(markup), ...rest];
  for (const { prototype } of [Element, ShadowRoot]) {
    for (const name of ["innerHTML", "outerHTML"]) {
      const isText = (/** @type {Element} */ node) => name === "innerHTML" && ["script", "style", "textarea"].includes(node.localName);
      adjustGetter(prototype, name, restored);
      adjustSetter(prototype, name, (markup, node) => (isText(node) ? markup : ledMarkup(markup)));
    }
    adjust(prototype, "setHTMLUnsafe", ledFirst);
  }
  adjust(Element.prototype, "insertAdjacentHTML", (place, markup) => [place, ledMarkup(markup)]);
  adjust(Range.prototype, "createContextualFragment", ledFirst);
  adjust(Document, "parseHTMLUnsafe", ledFirst);
  adjust(DOMParser.prototype, "parseFromString", (markup, type) => [type === "text/html" ? ledMarkup(markup) : markup, type]);
  for (const name of ["write", "writeln"]) adjust(Document.prototype, name, (...pieces) => [ledMarkup(pieces.join(""))]);
  adjustSetter(HTMLIFrameElement.prototype, "srcdoc", ledMarkup);
}

/** @param {string} text */
const inPageStyles = (text) =>
  inStyles(text, (url) => {
    const real = led(url, "picture");
    return URL.canParse(url, ownFile) && new URL(url, ownFile).href === real ? url : real;
  });

/** The browser loads what a style names only when it next draws, so an observer comes in time. */
function leadStyles() {
  for (const name of ["insertRule", "replace", "replaceSync"]) adjust(CSSStyleSheet.prototype, name, (text, ...rest) => [inStyles(String(text)), ...rest]);
  const observer = new MutationObserver((changes) => {
    for (const node of new Set(changes.flatMap(({ target, addedNodes }) => [target, ...addedNodes]))) {
      if (node.nodeType !== Node.ELEMENT_NODE) continue;
      const [element, style] = [/** @type {Element} */ (node), getAttribute.call(node, "style")];
      if (style?.includes("url(") && inPageStyles(style) !== style) setAttribute.call(element, "style", inPageStyles(style));
      for (const text of element.localName === "style" ? element.childNodes : []) {
        const real = inPageStyles(text.nodeValue ?? "");
        if (real !== text.nodeValue) text.nodeValue = real;
      }
    }
    observer.takeRecords();
  });
  observer.observe(document, { subtree: true, childList: true, attributeFilter: ["style"] });
}

export function leadElements() {
  leadAttributes();
  leadProperties();
  leadSelectors();
  leadMarkup();
  leadStyles();
  scope.Audio = new Proxy(Audio, { construct: (type, [url], made) => Reflect.construct(type, url ? [led(url)] : [], made) });
}
