// Scripts see the addresses that they had on the site.

import { adjust } from "../../replay/page/hooks.js";
import { page, PREFIX, wombat } from "./base.js";

const REPLAYED = new RegExp(`^((?:https?:)?//[^/]*)?${new URL(PREFIX).pathname.replaceAll(".", "\\.")}\\d*(?:[a-z]+_)?/(.*)`, "s");

// wombat's own cuts any address at "/http" or "///", and one such as "/./a_/b" too.
wombat.extractOriginalURL = function (/** @type {unknown} */ address) {
  const [whole, host, url] = String(address || "").match(REPLAYED) ?? [];
  if (!whole) return String(address || "");
  if (url.startsWith("//")) return `${this.wb_info.wombat_scheme}:${url}`;
  return !host && url.startsWith(`${this.wb_orig_origin}/`) ? url.slice(this.wb_orig_origin.length) : url;
};

/** Also finds the elements in which that address has been rewritten. @param {unknown} selector */
const withRewritten = (selector) =>
  String(selector).replace(/\[(href|src|action)(\^?)=(["'])((?:https?:)?\/[^"'\\]*)\3\]/g, (whole, name, isStart, quote, value) => {
    const start = value.startsWith("//") || value[0] !== "/" ? "" : page.WB_wombat_location.origin;
    return `:is(${whole}, [${name}${isStart ? "*" : "$"}=${quote}_/${start}${value}${quote}])`;
  });

export function mendAddresses() {
  for (const owner of [document, Document.prototype, DocumentFragment.prototype, Element.prototype]) {
    for (const name of ["querySelector", "querySelectorAll", "matches", "closest"]) {
      if (Object.hasOwn(owner, name)) adjust(owner, name, (selector) => [typeof selector === "string" && selector.includes("/") ? withRewritten(selector) : selector]);
    }
  }
  // wombat would make the attribute absolute, and routers read it.
  for (const { prototype } of [HTMLAnchorElement, HTMLAreaElement]) {
    Object.defineProperty(prototype, "href", {
      ...Object.getOwnPropertyDescriptor(prototype, "href"),
      set(value) {
        this.setAttribute("href", String(value));
      },
    });
  }
}
