// Where scripts think they are. `location` cannot be replaced, so the export has them pass it through `helpers`.

import { adjust, adjustGetter } from "../../replay/page/hooks.js";
import { baseUrl, fromAddressBar, here, locate, oldAddress, ownFile, site, toAddressBar } from "./addresses.js";
import { helpers, isOnDisk, mirror, page, realLocation, root, scope } from "./base.js";
import { setAttribute, URL_PARTS } from "./elements.js";
import { load, realAddressOf } from "./navigation.js";

const HERE = Symbol.for("webkeep.here");
/** @type {WeakMap<object, object>} */
const standIns = new WeakMap();

/** Of this window or of another in the mirror. @param {Location & { [HERE]?: () => URL }} real */
function standInFor(real) {
  const shown = () => real[HERE]?.() ?? oldAddress(real.href) ?? new URL(real.href);
  /** @type {(url: unknown, replaces?: boolean) => void} */
  const move = (url, replaces = false) => load(realAddressOf(url, shown(), real), replaces, real);
  const standIn = Object.create(Location.prototype);
  for (const part of /** @type {const} */ (["href", ...URL_PARTS])) {
    /** @param {string} value */
    const set = (value) => (part === "hash" ? (real.hash = value) : move(part === "href" ? value : Object.assign(shown(), { [part]: value })));
    Object.defineProperty(standIn, part, { enumerable: true, get: () => shown()[part], set });
  }
  Object.assign(standIn, {
    ancestorOrigins: real.ancestorOrigins,
    assign: (/** @type {unknown} */ url) => move(url),
    replace: (/** @type {unknown} */ url) => move(url, true),
    reload: () => real.reload(),
    toString: () => shown().href,
  });
  standIns.set(real, standIn).set(standIn, standIn);
  return standIn;
}

/** @param {any} value */
const seenLocation = (value) => (Object.prototype.toString.call(value) === "[object Location]" ? (standIns.get(value) ?? standInFor(value)) : value);

/** A window or a document, whose `location` is about to be taken out or assigned to. @param {any} holder */
function seenHolder(holder) {
  if (!/^\[object (?:Window|HTMLDocument)\]$/.test(Object.prototype.toString.call(holder))) return holder;
  return new Proxy({}, { get: (_, name) => seenLocation(holder[name]), set: (_, name, value) => ((seenLocation(holder[name]).href = value), true) });
}

/** The markup's references are relative to the file, whatever the address bar says. */
function keepBase() {
  const base = document.createElement("base");
  setAttribute.call(base, "href", ownFile.href);
  setAttribute.call(base, "data-webkeep", "");
  const folder = new URL(".", ownFile).href;
  /** @param {string} real */
  const beforeMovingTo = (real) => new URL(".", real).href === folder || base.isConnected || document.head?.append(base);
  new MutationObserver(() => beforeMovingTo(realLocation.href)).observe(document.head ?? document, { childList: true });
  return beforeMovingTo;
}

function leadHistory() {
  const beforeMovingTo = keepBase();
  /** @type {(state: unknown, title: unknown, reference?: unknown) => unknown[]} */
  const inAddressBar = (state, title, reference) => {
    const url = reference == null ? undefined : new URL(String(reference), baseUrl());
    const wanted = url?.host === site.host ? url : url && locate(url)?.wanted;
    const real = wanted?.host === site.host ? toAddressBar(wanted) : url?.href;
    if (real) beforeMovingTo(real);
    return [state, title, real];
  };
  for (const name of ["pushState", "replaceState"]) adjust(History.prototype, name, inAddressBar);
  if (page.keepsAddress && !isOnDisk) history.replaceState(history.state, "", site.origin + site.pathname + (site.search || realLocation.search) + realLocation.hash);
}

/** All of a mirror's frames have one origin, and each tells the others the one that it had. */
function leadMessages() {
  const realOrigin = self.origin;
  helpers.origin = (/** @type {any} */ target) => {
    if (target?.targetOrigin) return { ...target, targetOrigin: helpers.origin(target.targetOrigin) };
    const isMirrored = typeof target === "string" && URL.canParse(target) && Object.hasOwn(mirror.hosts, new URL(target).host);
    return isMirrored ? (isOnDisk ? "*" : new URL(root).origin) : target;
  };
  adjustGetter(MessageEvent.prototype, "origin", (origin, { source }) => (origin === realOrigin && origin !== "null" && source?.location?.[HERE]?.().origin) || origin);
}

export function leadLocation() {
  Object.defineProperty(realLocation, HERE, { value: here });
  helpers.location = seenLocation;
  helpers.holder = seenHolder;
  helpers.destination = (/** @type {unknown} */ value, /** @type {unknown} */ replaced) => (replaced === realLocation ? realAddressOf(value) : value);
  leadHistory();
  leadMessages();
  for (const name of ["URL", "documentURI"]) adjustGetter(Document.prototype, name, (real, owner) => (owner === document ? here().href : real));
  adjustGetter(Document.prototype, "referrer", (real) => oldAddress(real)?.href ?? real);
  adjustGetter(Node.prototype, "baseURI", () => baseUrl().href);
  for (const name of ["oldURL", "newURL"]) adjustGetter(HashChangeEvent.prototype, name, (real) => (URL.canParse(real) ? fromAddressBar(real).href : real));
  Object.defineProperty(Document.prototype, "domain", { get: () => site.hostname, set() {} });
  if (self.origin !== "null") scope.origin = site.origin;
}
