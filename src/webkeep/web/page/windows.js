// Links that aim at another window. The sandbox allows no new one, and lets a frame move only those within it.

import { page, PREFIX, replayed, wombat } from "./base.js";

const STAYS_IN_THE_PAGE = /^(?:https?|javascript|blob|data|about):/i;

wombat.rewriteAttrTarget = (/** @type {string} */ target) => target;

/** Every frame lies within the outermost, so its copy of this can move any. @type {(target: Window, url: string) => void} */
page.__webkeepMove = (target, url) => target.location.assign(url);

/** @param {Window} outer @returns {Window[]} */
const framesWithin = (outer) => [outer, ...Array.from({ length: outer.length }, (_, place) => framesWithin(outer[place])).flat()];

/** @param {Window} frame */
function nameOf(frame) {
  try {
    return frame.name;
  } catch {
    return undefined; // One with a sandbox of its own.
  }
}

/** The outermost frame stands in for any new window. @param {string} name @returns {Window} */
function windowNamed(name) {
  const outermost = page.__WB_replay_top;
  if (/^(?:_self)?$/i.test(name)) return self;
  if (/^_parent$/i.test(name)) return self === outermost ? outermost : parent;
  return [...framesWithin(self), ...framesWithin(outermost)].find((frame) => nameOf(frame) === name) ?? outermost;
}

/** @param {Element} element @param {string | null | undefined} own */
const targetOf = (element, own = element.getAttribute("target")) => own ?? document.querySelector("base[target]")?.getAttribute("target") ?? "";
/** @param {string} name */
const browserReaches = (name) => /^(?:_self)?$/i.test(name) || framesWithin(self).some((frame) => nameOf(frame) === name);

/** What no archive can open, such as `mailto:`, is shown in the banner. @param {string} url @param {string} name */
function go(url, name) {
  if (/^(?:https?|ftps?):/i.test(url) || url.startsWith(PREFIX)) page.__WB_replay_top.__webkeepMove(windowNamed(name), url.startsWith(PREFIX) ? url : replayed(url));
  else if (!STAYS_IN_THE_PAGE.test(url)) page.__WB_replay_top.parent.dispatchEvent(new CustomEvent("leave", { detail: url }));
}

/** @param {Event} event */
function onClick(event) {
  const link = event.composedPath().find((each) => each instanceof HTMLAnchorElement || each instanceof HTMLAreaElement);
  if (!link?.href) return;
  const [url, name] = [link.href, targetOf(link)];
  if (!STAYS_IN_THE_PAGE.test(url)) {
    event.preventDefault(); // wabac rewrites links to http and https alone.
    go(url, name);
  } else if (!browserReaches(name)) {
    setTimeout(() => event.defaultPrevented || go(url, name));
  }
}

/** Says whether it has dealt with it. A body can be sent only to the form's own window. @param {HTMLFormElement} form @param {HTMLElement | null} [button] */
function submitElsewhere(form, button) {
  const name = targetOf(form, button?.getAttribute("formtarget") ?? form.getAttribute("target"));
  if (browserReaches(name)) return false;
  if (/^post$/i.test(form.getAttribute("method") ?? "")) return form.setAttribute("target", "_self"), false;
  const url = new URL(form.getAttribute("action") ?? "", document.baseURI);
  url.search = String(new URLSearchParams(/** @type {any} */ (new FormData(form, button))));
  go(url.href, name);
  return true;
}

export function mendWindows() {
  self.addEventListener("click", onClick, true);
  self.addEventListener("submit", (event) => event.defaultPrevented || (submitElsewhere(/** @type {HTMLFormElement} */ (event.target), event.submitter) && event.preventDefault()));
  const { submit } = HTMLFormElement.prototype;
  HTMLFormElement.prototype.submit = function () {
    if (!submitElsewhere(this)) submit.call(this);
  };
  self.navigation?.addEventListener("navigate", (event) => {
    if (STAYS_IN_THE_PAGE.test(event.destination.url)) return;
    event.preventDefault();
    go(event.destination.url, "");
  });
  // As in a browser, a page cannot open a window unasked. Here that would take the page's own place.
  page.open = Window.prototype.open = (/** @type {string | URL} */ url = "", name = "") => {
    const target = windowNamed(name || "_blank");
    const isNew = target === page.__WB_replay_top && !/^_(?:self|top|parent)$/i.test(name);
    if (isNew && navigator.userActivation?.isActive === false) return null;
    if (url) go(new URL(url, document.baseURI).href, name || "_blank");
    return wombat.objToProxy(target);
  };
}
