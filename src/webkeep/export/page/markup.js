// References in text that scripts hand to the browser, or get from the mirror: markup and style sheets.

import { led, locate, markOf } from "./addresses.js";

// As for a browser, a quote opens a value only after an equals sign.
const REST_OF_TAG = `((?:[^>=]|=\\s*(?:"[^"]*"|'[^']*')?)*)(>|$)`;
const TAG = new RegExp(`<!--[^]*?(?:-->|$)|<(script|style|textarea)(?=[\\s>])${REST_OF_TAG}([^]*?)(?=</\\1|$)|<([a-z][^\\s/>]*)${REST_OF_TAG}`, "gi");
const ATTRIBUTE = /\s*([^\s/>=]+)(?:\s*=\s*(?:"([^"]*)"|'([^']*)'|([^\s>]*)))?/g;
const IN_STYLES = /url\(\s*(["']|&quot;)?(.*?)\1\s*\)|(?<=@import\s*)(["'])(.*?)\3/g;
const OUR_HEAD = /<meta charset="utf-8">(?:<script src="[^"]*" data-page="[^"]*"><\/script>)?/;

/** What each attribute that makes the browser load something is for. @type {Record<string, Record<string, "part" | "picture" | "script" | "page">>} */
export const LOADED = {
  src: { img: "picture", input: "picture", script: "script", iframe: "page", frame: "page", embed: "part", video: "part", audio: "part", source: "part", track: "part" },
  href: { link: "part", use: "part", image: "picture", feImage: "picture", script: "script" },
  srcset: { img: "picture", source: "picture" },
  imagesrcset: { link: "picture" },
  poster: { video: "picture" },
  background: { body: "picture", table: "picture", tr: "picture", td: "picture", th: "picture" },
  data: { object: "part" },
};
LOADED["xlink:href"] = LOADED.href;

/** @param {string} text @param {(url: string) => string} change */
export const inStyles = (text, change = (url) => led(url, "picture")) =>
  text.replace(IN_STYLES, (whole, _, inUrl, quote, imported) => {
    const [url, real] = [inUrl ?? imported, change(inUrl ?? imported)];
    return real === url ? whole : whole.replace(url, () => real.replace(/[()']/g, escape));
  });

/** The value that the browser gets. Null keeps it from the browser. @type {(element: string, name: string, value: string) => string | null} */
export function ledAttribute(element, name, value) {
  if (element === "base" && name === "href") return null;
  if (name === "integrity") return ""; // The file may have been rewritten.
  const kind = Object.hasOwn(LOADED, name) && Object.hasOwn(LOADED[name], element) ? LOADED[name][element] : undefined;
  if (!name.endsWith("srcset")) return kind ? led(value, kind) : value;
  return kind ? value.replace(/(^\s*|,\s+|\d[wx],)(\S*[^\s,])/g, (_, before, url) => before + led(url, kind)) : value;
}

/**
 * `change` is given each tag's attributes by their names, and says whether it has changed any.
 * @type {(markup: string, change: (element: string, attributes: Map<string, string>) => boolean, styles: (text: string) => string) => string}
 */
function inTags(markup, change, styles) {
  return markup.replace(TAG, (whole, ...groups) => {
    const [element, written, end, content = ""] = groups[0] ? groups.slice(0, 4) : groups.slice(4, 7);
    if (!end) return whole;
    const found = [...written.matchAll(ATTRIBUTE)].filter(([, name]) => !/["']/.test(name)).reverse();
    const attributes = new Map(found.map(([, name, ...values]) => /** @type {[string, string]} */ ([name, values.join("")])).reverse());
    const style = attributes.get("style");
    if (style) attributes.set("style", styles(style));
    const isChanged = change(element.toLowerCase(), attributes) || style !== attributes.get("style");
    const listed = [...attributes].map(([name, value]) => ` ${name}="${value.replaceAll('"', "&quot;")}"`).join("") + (/["'\s]\/$/.test(written) ? "/" : "");
    return `<${element}${isChanged ? listed : written}>${element.toLowerCase() === "style" ? styles(content) : content}`;
  });
}

/** Where a tag begins that the text does not finish, or else its end. @param {string} markup */
export function endOfWholeTags(markup) {
  const last = [...markup.matchAll(TAG)].at(-1);
  return last && (last[1] ? !last[3] : last[5] && !last[7]) ? last.index : markup.length;
}

/** As template engines escape an address. @param {string} value */
const unescaped = (value) =>
  value.replace(/&(?:#x([\da-f]{1,4})|#(\d{1,4})|(amp)|quot);/gi, (_, hex, decimal, amp) => (amp ? "&" : String.fromCharCode(hex ? parseInt(hex, 16) : Number(decimal ?? 34))));

/** @param {string} _ @param {Map<string, string>} attributes */
function restore(_, attributes) {
  const marks = [...attributes].filter(([name]) => /^data-webkeep-.*-was$/.test(name));
  for (const [mark, value] of marks) {
    attributes.set(mark.slice(13, -4).replace("xlink-", "xlink:"), value);
    attributes.delete(mark);
  }
  return marks.length > 0;
}

/** As the site had it. @param {string} markup */
export const restored = (markup) => (markup.includes("data-webkeep-") ? inTags(markup, restore, String) : markup);

/** A page of the mirror that a script has fetched, and may show within another. @param {string} text @param {string} file */
export function asFetched(text, file) {
  /** @param {string} url */
  const ofTheFile = (url) => (url[0] !== "#" && URL.canParse(url, file) && locate(new URL(url, file))?.file) || url;
  return inTags(text.replace(OUR_HEAD, ""), restore, (styles) => inStyles(styles, ofTheFile));
}

/** @param {unknown} markup */
export function ledMarkup(markup) {
  /** @param {string} element @param {Map<string, string>} attributes */
  function lead(element, attributes) {
    let isChanged = restore(element, attributes);
    for (const [written, value] of [...attributes]) {
      const [name, given] = [written.toLowerCase(), unescaped(value)];
      const real = /\{\{|\$\{/.test(value) ? given : ledAttribute(element, name, given);
      if (real === given) continue;
      if (real === null) attributes.delete(written);
      else attributes.set(written, real.replaceAll("&", "&amp;"));
      attributes.set(markOf(name), value);
      isChanged = true;
    }
    return isChanged;
  }
  return typeof markup === "string" && /src|href|background|url\(|poster|data=|@import/i.test(markup) ? inTags(markup, lead, inStyles) : markup;
}
