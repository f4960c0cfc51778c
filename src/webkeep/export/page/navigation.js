// Going to other pages: by scripts, links and forms.

import { adjust } from "../../replay/page/hooks.js";
import { searchedWords, withoutFragment } from "../../replay/page/routers.js";
import { baseUrl, here, led, locate, markOf, missingPage, site } from "./addresses.js";
import { mirror, OWN, realLocation, root, scope } from "./base.js";
import { attributeOnSite, getAttribute, leadBlankWindow, setBoth } from "./elements.js";

const [NOTICE, NOTICE_DELAY] = ["small[data-webkeep]", 1000];
/** Where we have sent the browser ourselves. */
let heading = "";
const ledLinks = new WeakSet();
const readBase = scope.Node && Object.getOwnPropertyDescriptor(Node.prototype, "baseURI")?.get;
const realBase = () => readBase.call(document);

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

/** Where a window must go for a reference. @param {unknown} reference */
export function realAddressOf(reference, shown = here(), real = realLocation) {
  const url = new URL(String(reference), baseUrl());
  return withinPage(url, shown, real) ?? led(/^\s*(?:#|$)/.test(String(reference)) ? url : reference, "page");
}

/** A script's link gets its real address only when it is used, since most never are. @param {EventTarget | undefined} link */
function leadLink(link) {
  const given = link instanceof Element && ["a", "area"].includes(link.localName) ? attributeOnSite(link, "href") : null;
  const place = given === null ? undefined : locate(given);
  if (!(link instanceof Element) || given === null || !place) return false;
  const written = getAttribute.call(link, "href");
  const asItIs = URL.canParse(written, realBase()) ? new URL(written, realBase()).href : undefined;
  // The export knows more than the table does, such as the page's encoding. But a router may have moved since.
  const isStillRight = written !== given && asItIs?.startsWith(root) && !ledLinks.has(link) && (/^(?:\/|https?:)/.test(given) || here().pathname === site.pathname);
  const elsewhere = mirror.isSealed ? missingPage(place.wanted) : place.wanted.href;
  heading = withinPage(place.wanted, here(), realLocation) ?? (isStillRight && asItIs ? asItIs : (place.file ?? elsewhere));
  // Style sheets tell a link to another site by its scheme.
  const shortest = heading.startsWith(root) ? heading.replace(/^https?:\/\/[^/]*/, "") : heading;
  if (heading === asItIs) return true;
  setBoth(link, "href", given, shortest);
  ledLinks.add(link);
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
  self.open = new Proxy(self.open, {
    apply(...call) {
      const opened = Reflect.apply(...call);
      leadBlankWindow(opened);
      return opened;
    },
  });
  self.navigation?.addEventListener("navigate", onNavigation);
  delayNotices();
}
