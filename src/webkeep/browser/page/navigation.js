// Where the page tries to go. It stays, and the crawl goes there in its turn.

import { flags, isMain, listen } from "./base.js";
import { everywhere, harvest } from "./harvest.js";
import { listeners, quietly } from "./lookups.js";
import { actions, skew } from "./timers.js";

const LONGEST_REDIRECT = 30_000;
/** @type {Set<string>[]} */
export const [destinations, pushed, postedForms] = [new Set(), new Set(), new Set()];
export let redirect = /** @type {string | null} */ (null);
export let [reloads, reloadsAtOnce] = [false, false];
self.alert = self.print = () => {};
self.confirm = () => flags.isFree;
self.prompt = () => null;
const openWindow = self.open.bind(self);
self.open = (url, ...more) => {
  if (url && URL.canParse(url, document.baseURI)) destinations.add(new URL(url, document.baseURI).href);
  return flags.isFree ? openWindow(url, ...more) : null;
};

/** @param {NavigateEvent} event */
function onNavigate(event) {
  const { url, sameDocument } = event.destination;
  if (sameDocument) {
    if (!actions && document.readyState !== "loading") quietly(harvest);
    const isAnotherPath = new URL(url).pathname !== location.pathname;
    flags.hasMovedItself ||= isAnotherPath && !actions && !scrollY; // The last would force a layout.
    // A replaced query is a page's own bookkeeping.
    if (event.navigationType === "push" || isAnotherPath) destinations.add(url);
    if (isAnotherPath) pushed.add(url);
    return;
  }
  if (flags.isFree || flags.mayLeave) return void (event.formData || destinations.add(url));
  event.preventDefault();
  if (event.formData) postedForms.add(url);
  else if (actions) destinations.add(url);
  else if (url.split("#")[0] === location.href.split("#")[0]) [reloads, reloadsAtOnce] = [true, reloadsAtOnce || skew < LONGEST_REDIRECT];
  else if (skew < LONGEST_REDIRECT) redirect ??= url;
  else destinations.add(url);
}
if (isMain && self.navigation) listen.call(navigation, "navigate", /** @type {EventListener} */ (onNavigate));

/** Links whose fragment is a page of its own, not a place in this one. */
export function routes() {
  /** @param {string} name */
  const isPlace = (name) => name === "top" || document.getElementById(name) || document.getElementsByName(name).length;
  const isRouted = listeners.has("hashchange") || listeners.has("popstate") || self.onhashchange || self.onpopstate;
  const found = new Set([...destinations].filter((url) => /#(\/|!)[^?]+$/.test(url)));
  for (const link of /** @type {HTMLAnchorElement[]} */ (everywhere(isRouted ? "a[href*='#']" : "a[href*='#/'],a[href*='#!']"))) {
    const [page, fragment] = String(link.href).split(/#(.*)/);
    const [route, query] = fragment?.split("?") ?? [];
    if (/^(\/|!.)/.test(route)) {
      // Some routers name a place in the page as ?id=heading.
      const namesPlace = query && [...new URLSearchParams(query).values()].every(isPlace);
      found.add(`${page}#${namesPlace ? route : fragment}`);
    } else if (fragment && page === location.href.split("#")[0] && !isPlace(fragment) && !isPlace(unescaped(fragment))) {
      found.add(link.href);
    }
  }
  return [...found];
}

/** @param {string} text */
function unescaped(text) {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}
