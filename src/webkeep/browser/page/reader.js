// What a check asks of a replayed page: what a reader sees of it, and where they could go next.

import { flags, listen, stringify } from "./base.js";
import { everywhere, shownText } from "./harvest.js";
import { quietly } from "./lookups.js";
import { redirect, reloads } from "./navigation.js";
import { forgetScrolling } from "./scrolling.js";
import { api, beginAction } from "./steps.js";

const SEARCH_BOX = "input:is([type=search], [type=text], :not([type]))";
const NAMES_A_SEARCH = /search|such|cherch|busca|query|(^| )[qs]( |$)/i;

/** Addresses that escaped replay's rewriting, each with what it was for. @type {Map<string, string>} */
const escaped = new Map();
listen.call(self, "securitypolicyviolation", (event) => {
  const { blockedURI, effectiveDirective, disposition } = /** @type {SecurityPolicyViolationEvent} */ (event);
  if (disposition === "enforce" && /^https?:/.test(blockedURI)) escaped.set(blockedURI, effectiveDirective);
}, true);

/** @param {Element} element */
const isInSight = (element) => element.checkVisibility({ visibilityProperty: true, opacityProperty: true }) && element.getClientRects().length > 0;
let offered = /** @type {HTMLElement[]} */ ([]);

function view() {
  const links = /** @type {HTMLAnchorElement[]} */ (everywhere("a[href]"));
  // One of each target will do, and an index may have tens of thousands of links.
  const distinct = [...new Map(links.reverse().map((link) => [link.getAttribute("href")?.replace(/#(?![/!]).*/, ""), link])).values()].reverse();
  const box = /** @type {HTMLInputElement[]} */ (everywhere(SEARCH_BOX)).find(
    (field) => NAMES_A_SEARCH.test(`${field.type} ${field.name} ${field.id} ${field.form?.role}`) && isInSight(field),
  );
  offered = box ? [...distinct, box] : distinct;
  return {
    text: shownText(),
    title: document.title,
    redirects: redirect !== null || reloads,
    hasPictures: everywhere("img, svg, canvas, video, audio, embed, object, input, button").some(isInSight),
    headings: /** @type {HTMLElement[]} */ (everywhere("h1")).filter(isInSight).map((heading) => heading.innerText.trim()),
    links: distinct.map((link) => [String(link.href), isInSight(link) && !link.target && !link.hasAttribute("download")]),
    hasSearchBox: Boolean(box),
    escaped: [...escaped],
  };
}

Object.assign(api, {
  view: () => stringify(quietly(view)),
  /** The link of that number in the latest view, or after the last the search box. @param {number} number */
  offered: (number) => offered.at(number),
  letGo() {
    quietly(beginAction);
    forgetScrolling();
    flags.mayLeave = true;
    return "{}";
  },
});
