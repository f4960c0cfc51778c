// The document as markup that shows the same without scripts, with what they drew or styled outside of it.

import { everywhere, shadowRoots } from "./harvest.js";

const [LONGEST_MARKUP, MOST_DRAWN] = [16_000_000, 4_000_000];
const DRAWN = "canvas, img[src^='blob:']";

/** @param {CSSStyleSheet} sheet */
const rulesOf = (sheet) => [...sheet.cssRules].map((rule) => rule.cssText).join("\n").replaceAll("</", "<\\/");
/** Libraries add rules to an empty element, without writing them into it. @param {Element} style */
const hasUnwrittenRules = (style) => style instanceof HTMLStyleElement && !style.textContent.trim() && Boolean(style.sheet?.cssRules.length);

/** Empty if the browser keeps it from us, since it shows another site's picture. @param {HTMLCanvasElement | HTMLImageElement} source */
function pictureOf(source) {
  const [width, height] = source instanceof HTMLImageElement ? [source.naturalWidth, source.naturalHeight] : [source.width, source.height];
  const canvas = Object.assign(document.createElement("canvas"), { width, height });
  try {
    canvas.getContext("2d")?.drawImage(source, 0, 0);
    return canvas.toDataURL("image/webp");
  } catch {
    return "";
  }
}

/** In a document without a window, where nothing loads or runs. */
function copyOfTheDocument() {
  const inert = document.implementation.createHTMLDocument();
  const rootsByHost = new Map(shadowRoots().map((root) => [root.host, root]));
  let room = MOST_DRAWN;
  /** @param {Document | ShadowRoot} root */
  const adoptedBy = (root) => root.adoptedStyleSheets.map((sheet) => Object.assign(inert.createElement("style"), { textContent: rulesOf(sheet) }));

  /** @param {Node} node @returns {Node} */
  function copyOf(node) {
    const copy = inert.importNode(node, node instanceof HTMLTemplateElement);
    if (!(node instanceof Element && copy instanceof Element)) return copy;
    const root = rootsByHost.get(node);
    if (root) {
      const template = copy.appendChild(inert.createElement("template"));
      template.setAttribute("shadowrootmode", "open");
      template.content.append(...[...root.childNodes].map(copyOf), ...adoptedBy(root));
    }
    for (const child of node.childNodes) copy.append(copyOf(child));
    if (node === document.head) copy.append(...adoptedBy(document));
    if (hasUnwrittenRules(node)) copy.textContent = rulesOf(/** @type {any} */ (node).sheet);
    const picture = room > 0 && node.matches(DRAWN) ? pictureOf(/** @type {HTMLCanvasElement} */ (node)) : "";
    room -= picture.length;
    if (picture && copy instanceof HTMLCanvasElement) copy.style.background = `url(${picture}) 0 0 / 100% 100%`;
    else if (picture) copy.setAttribute("src", picture);
    return copy;
  }
  return /** @type {Element} */ (copyOf(document.documentElement));
}

/** Its `dom` is null if that is just what has been harvested, which need not be sent twice. @param {string | undefined} harvested */
export function stillCopy(harvested) {
  const hasMore = shadowRoots().length || document.adoptedStyleSheets.length || everywhere(DRAWN).length || everywhere("style").some(hasUnwrittenRules);
  const dom = (hasMore ? copyOfTheDocument() : document.documentElement)?.outerHTML ?? "";
  const doctype = document.compatMode === "CSS1Compat" ? "<!doctype html>" : "";
  return dom.length > LONGEST_MARKUP ? { doctype: "", dom: "" } : { doctype, dom: dom === harvested ? null : dom };
}
