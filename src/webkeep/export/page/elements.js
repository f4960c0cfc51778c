// An element's real attributes name the mirror's files. Scripts read and write the site's values, which lie beside them.

import { adjust, adjustGetter, adjustSetter } from "../../replay/page/hooks.js";
import { baseUrl, here, led, locate, markOf, ownFile } from "./addresses.js";
import { scope } from "./base.js";
import { endOfWholeTags, inStyles, ledAttribute, ledMarkup, LOADED, restored } from "./markup.js";

const MARKED = /^(?:(?:xlink:)?href|src|(?:image)?srcset|poster|background|data|action|method|content|integrity)$/;
const IN_A_SELECTOR = /\[\s*(href|src|action|method)\s*((?:[~|^$*]?=(?:"(?:\\.|[^"])*"|'(?:\\.|[^'])*'|\\.|[^\]"'])*)?)\]|\[(?:"[^"]*"|'[^']*'|[^\]"'])*\]|(?<=^|[\s,>])base(?![\w-])/gi;
const ELEMENTS = "Anchor Area Base Embed Form Frame IFrame Image Input Link Media Object Script Source Track Video";
const ledRealms = new WeakSet();
export const URL_PARTS = /** @type {const} */ (["protocol", "host", "hostname", "port", "pathname", "search", "hash", "origin"]);
const [selectIn, selectBelow] = [scope.DocumentFragment, scope.Element].map((type) => type?.prototype.querySelectorAll);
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
  const changed = selector.replace(IN_A_SELECTOR, (whole, name, test) => {
    if (!name) return whole[0] === "[" ? whole : "base:not([data-webkeep])";
    const mark = markOf(name.toLowerCase());
    return `:is([${mark}${test}], ${whole}:not([${mark}]))`;
  });
  // Within `:is()` a wrong selector would not throw, and libraries count on that.
  if (changed !== selector) selectIn.call(document.createDocumentFragment(), selector);
  return changed;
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

/** @param {any} realm This window, or a blank one that its scripts fill. */
function leadMarkup(realm) {
  /** @type {(markup: unknown, ...rest: unknown[]) => unknown[]} */
  const ledFirst = (markup, ...rest) => [ledMarkup(markup), ...rest];
  for (const { prototype } of [realm.Element, realm.ShadowRoot]) {
    for (const name of ["innerHTML", "outerHTML"]) {
      const isText = (/** @type {Element} */ node) => name === "innerHTML" && ["script", "style", "textarea"].includes(node.localName);
      adjustGetter(prototype, name, restored);
      adjustSetter(prototype, name, (markup, node) => (isText(node) ? markup : ledMarkup(markup)));
    }
    adjust(prototype, "setHTMLUnsafe", ledFirst);
  }
  adjust(realm.Element.prototype, "insertAdjacentHTML", (place, markup) => [place, ledMarkup(markup)]);
  adjust(realm.Range.prototype, "createContextualFragment", ledFirst);
  adjust(realm.Document, "parseHTMLUnsafe", ledFirst);
  adjust(realm.DOMParser.prototype, "parseFromString", (markup, type) => [type === "text/html" ? ledMarkup(markup) : markup, type]);
  adjustSetter(realm.HTMLIFrameElement.prototype, "srcdoc", ledMarkup);

  let unfinished = "";
  const { prototype } = realm.Document;
  const { write } = prototype;
  prototype.write = function (/** @type {unknown[]} */ ...pieces) {
    const markup = unfinished + pieces.join("");
    const end = endOfWholeTags(markup);
    unfinished = markup.slice(end);
    write.call(this, ledMarkup(markup.slice(0, end)));
  };
  prototype.writeln = function (/** @type {unknown[]} */ ...pieces) {
    this.write(...pieces, "\n");
  };
}

/** It gets no copy of this script, since it loads no page. @param {any} other */
export function leadBlankWindow(other) {
  try {
    if (other?.location.href !== "about:blank" || ledRealms.has(other.Element)) return;
  } catch {
    return; // It is another site's.
  }
  ledRealms.add(other.Element);
  leadMarkup(other);
  for (const type of ["Image", "Script"]) adjustSetter(other[`HTML${type}Element`].prototype, "src", (url, { localName }) => ledAttribute(localName, "src", String(url)));
}

/** The browser loads what a style names only when it next draws, so an observer comes in time. */
function leadStyles() {
  /** References that the export wrote, which are relative to the file. */
  const exported = new Set();
  /** @param {string} url @param {boolean} isParsed */
  function ledInStyle(url, isParsed) {
    const asItIs = URL.canParse(url, ownFile) ? new URL(url, ownFile).href : "";
    if (isParsed && !url.startsWith("/") && locate(asItIs)?.file === asItIs) exported.add(url);
    const real = exported.has(url) ? asItIs : led(url, "picture");
    return real === asItIs ? url : real;
  }

  /** @param {Element} element @param {boolean} isParsed */
  function lead(element, isParsed) {
    const [style, inText] = [getAttribute.call(element, "style"), (/** @type {string} */ text) => inStyles(text, (url) => ledInStyle(url, isParsed))];
    if (style?.includes("url(") && inText(style) !== style) setAttribute.call(element, "style", inText(style));
    for (const text of element.localName === "style" ? element.childNodes : []) {
      const real = inText(text.nodeValue ?? "");
      if (real !== text.nodeValue) text.nodeValue = real;
    }
  }

  const observer = new MutationObserver((changes) => {
    for (const { target, addedNodes, type } of changes) {
      const isParsed = type === "childList" && document.readyState === "loading";
      if (target instanceof Element && (type === "attributes" || target.localName === "style")) lead(target, isParsed);
      for (const node of addedNodes) {
        const below = node instanceof Element && node.firstElementChild ? selectBelow.call(node, "[style*='url('], style") : [];
        for (const element of node instanceof Element ? [node, ...below] : []) lead(element, isParsed);
      }
    }
    observer.takeRecords();
  });
  /** @type {<T extends Node>(root: T) => T} */
  const observed = (root) => (observer.observe(root, { subtree: true, childList: true, attributeFilter: ["style"] }), root);
  observed(document);
  Element.prototype.attachShadow = new Proxy(Element.prototype.attachShadow, { apply: (...call) => observed(Reflect.apply(...call)) });
  for (const name of ["insertRule", "replace", "replaceSync"]) adjust(CSSStyleSheet.prototype, name, (text, ...rest) => [inStyles(String(text)), ...rest]);
}

export function leadElements() {
  leadAttributes();
  leadProperties();
  leadSelectors();
  leadMarkup(self);
  adjustGetter(HTMLIFrameElement.prototype, "contentWindow", (other) => (leadBlankWindow(other), other));
  adjustGetter(HTMLIFrameElement.prototype, "contentDocument", (other) => (leadBlankWindow(other?.defaultView), other));
  leadStyles();
  scope.Audio = new Proxy(Audio, { construct: (type, [url], made) => Reflect.construct(type, url ? [led(url)] : [], made) });
}
