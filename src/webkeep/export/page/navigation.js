// Going to other pages: by scripts, links and forms.

import { adjust } from "../../replay/page/hooks.js";
import { searchedWords, withoutFragment } from "../../replay/page/routers.js";
import { baseUrl, here, led, locate, markOf, missingPage } from "./addresses.js";
import { mirror, OWN, realLocation, scope } from "./base.js";
import { attributeOnSite, getAttribute, setBoth } from "./elements.js";

const [NOTICE, NOTICE_DELAY] = ["small[data-webkeep]", 1000];
/** Where we have sent the browser ourselves. */
let heading = "";

/** @param {string} words */
export const ourSearch = (words) => `${OWN}search.html?q=${encodeURIComponent(words)}`;

/** @param {string} real @param {boolean} replaces */
export function load(real, replaces, location = realLocation) {
  heading = real;
  location[replaces ? "replace" : "assign"](real);
}

/** The real address of a place in the page that a window shows, or else nothing. @type {(url: URL, shown: URL, real: Location) => string | undefined} */
const withinPage = (url, shown, real) =>
  url.href.includes("#") && withoutFragment(url.href) === withoutFragment(shown.href) ? withoutFragment(real.href) + (url.hash || "#") : undefined;

/** @param {unknown} reference @param {boolean} replaces */
export function go(reference, replaces, shown = here(), real = realLocation) {
  const url = new URL(String(reference), baseUrl());
  load(withinPage(url, shown, real) ?? led(/^\s*(?:#|$)/.test(String(reference)) ? url : reference, "page"), replaces, real);
}

/** A link gets its real address only when it is used, since most never are. @param {EventTarget | undefined} link */
function leadLink(link) {
  const given = link instanceof Element && ["a", "area"].includes(link.localName) ? attributeOnSite(link, "href") : null;
  const place = given === null ? undefined : locate(given);
  if (!(link instanceof Element) || given === null || !place) return false;
  const elsewhere = mirror.isSealed ? missingPage(place.wanted) : place.wanted.href;
  heading = withinPage(place.wanted, here(), realLocation) ?? place.file ?? elsewhere;
  setBoth(link, "href", given, heading);
  return true;
}

/** @param {HTMLFormElement} form @param {HTMLElement | null} button Says whether it has dealt with it. */
function submit(form, button) {
  /** @param {string} name */
  const given = (name) => (button && getAttribute.call(button, `form${name}`)) ?? attributeOnSite(form, name) ?? "";
  const [method, url] = [given("method").toLowerCase(), new URL(given("action") || here(), baseUrl())];
  if (method === "dialog" || !/^https?:$/.test(url.protocol)) return false;
  const query = String(new URLSearchParams(/** @type {any} */ (new FormData(form, button))));
  if (method !== "post") url.search = query;
  const place = locate(url, { body: method === "post" ? query : undefined });
  const words = mirror.hasSearch && !place?.isElsewhere && [...form.querySelectorAll("input")].map(searchedWords).find(Boolean);
  // The export has sent a search box to our search, which answers any words alike.
  const isOurs = getAttribute.call(form, markOf("action")) !== null && /_webkeep\/search\.html#(.*)/.exec(getAttribute.call(form, "action"));
  const real = isOurs
    ? ourSearch(new URLSearchParams(query).get(decodeURIComponent(isOurs[1])) ?? "")
    : (place?.file ?? (words ? ourSearch(words) : place?.isElsewhere && method !== "post" ? url.href : missingPage(url)));
  scope.open((heading = real), given("target") || document.querySelector("base[target]")?.getAttribute("target") || "_self");
  return true;
}

/** A framework that takes over a page expects to find it as its server wrote it, so our notices come later. */
function delayNotices() {
  /** @type {[Node, Element][]} */
  const taken = [];
  const observer = new MutationObserver((changes) => {
    for (const { target, addedNodes } of changes) {
      for (const node of addedNodes) if (node instanceof Element && node.matches(NOTICE)) taken.push([target, target.removeChild(node)]);
    }
  });
  observer.observe(document, { subtree: true, childList: true });
  document.addEventListener("DOMContentLoaded", () => observer.disconnect());
  addEventListener("load", () => taken.length && setTimeout(() => taken.forEach(([form, notice]) => form.insertBefore(notice, form.firstChild)), NOTICE_DELAY));
}

/** What no rewritten script has asked for, such as an assignment to `location` itself. @param {NavigateEvent} event */
function onNavigation(event) {
  const { url, sameDocument } = event.destination;
  if (sameDocument || url === heading || !event.cancelable || event.defaultPrevented || !["push", "replace"].includes(event.navigationType)) return;
  const place = locate(url);
  const real = place && (withinPage(place.wanted, here(), realLocation) ?? led(url, "page"));
  if (!real || real === url) return;
  event.preventDefault();
  setTimeout(() => load(real, event.navigationType === "replace"));
}

export function leadNavigation() {
  for (const type of ["pointerdown", "click", "contextmenu"]) addEventListener(type, (event) => event.composedPath().some(leadLink), true);
  const { click } = HTMLElement.prototype;
  HTMLElement.prototype.click = function () {
    leadLink(this);
    click.call(this);
  };
  /** @param {SubmitEvent} event */
  const onSubmit = (event) => event.defaultPrevented || (submit(/** @type {HTMLFormElement} */ (event.target), event.submitter) && event.preventDefault());
  // It is added anew as the event begins, so that it comes after all of the page's own.
  addEventListener("submit", () => (removeEventListener("submit", onSubmit), addEventListener("submit", onSubmit)), true);
  const plainSubmit = HTMLFormElement.prototype.submit;
  HTMLFormElement.prototype.submit = function () {
    if (!submit(this, null)) plainSubmit.call(this);
  };
  adjust(self, "open", (url, ...rest) => [url && (url === heading ? url : led(url, "page")), ...rest]);
  self.navigation?.addEventListener("navigate", onNavigation);
  delayNotices();
}
