// Scripts see the site's addresses, and the browser the mirror's. These turn one into the other.

import { helpers, isOnDisk, isWorker, mirror, OWN, page, realLocation, root, scope } from "./base.js";
import { entriesAt, entryFor } from "./table.js";
import { volatile } from "./volatile.js";

/** @typedef {{ wanted: URL, entry?: import("./base.js").Entry, file?: string, isElsewhere?: boolean }} Place */

export const site = new URL(page.url ?? root);
export const ownFile = new URL(page.path ?? "", root);
/** The attribute in which an element keeps the site's value of another. @param {string} name */
export const markOf = (name) => `data-webkeep-${name.replace(":", "-")}-was`;
/** Some hosts take the extension off a file's address. */
const arrivedAt = realLocation.pathname;
const showsFile = isOnDisk || !page.keepsAddress;
const bases = isWorker ? [] : document.getElementsByTagName("base");
const readAttribute = scope.Element?.prototype.getAttribute;

/** The old address that lies at a place in the mirror. @param {string} real */
export function oldAddress(real) {
  const rest = real.slice(root.length);
  const host = real.startsWith(root) && Object.keys(mirror.hosts).findLast((each) => rest.startsWith(mirror.hosts[each].folder));
  if (!host) return undefined;
  const { scheme, folder } = mirror.hosts[host];
  return new URL(`${host === site.host ? site.protocol : `${scheme}:`}//${host}/${rest.slice(folder.length)}`);
}

/** The site's address for one that this page has had in the address bar. @param {string} real */
export function fromAddressBar(real) {
  const { pathname, search, hash } = new URL(real);
  const isThisPage = showsFile && pathname === arrivedAt;
  return isThisPage ? new URL(site.origin + site.pathname + (search || site.search) + hash) : (oldAddress(real) ?? new URL(real));
}

/** @param {URL} url On this page's site. */
export function toAddressBar({ pathname, search, hash }) {
  if (showsFile && pathname === site.pathname) return new URL(arrivedAt + (search === site.search ? "" : search) + hash, root).href;
  return root + mirror.hosts[site.host].folder + pathname.slice(1) + search + hash;
}

export const here = () => (isWorker ? new URL(site) : fromAddressBar(realLocation.href));

export function baseUrl() {
  const given = [...bases].map((each) => readAttribute.call(each, markOf("href"))).find((each) => each !== null);
  return given !== undefined && URL.canParse(given, site) ? new URL(given, site) : here();
}

/** What a real address may stand for, where a script or the browser has made one from a file's. @param {URL} real */
function meaningsOf(real) {
  const { protocol, host } = new URL(root);
  if (real.protocol !== protocol || real.host !== host) return [];
  const isThisFile = !isWorker && [ownFile.pathname, arrivedAt].includes(real.pathname);
  const own = isThisFile ? new URL(site.origin + site.pathname + (real.search || site.search) + real.hash) : undefined;
  return [own, oldAddress(real.href), new URL(site.origin + real.pathname + real.search + real.hash)].filter((each) => each !== undefined);
}

/** A file that is named by its real address. @param {URL} real @returns {import("./base.js").Entry | undefined} */
function fileAt({ href, search }) {
  const path = href.split("#")[0].slice(root.length);
  const [entry] = href.startsWith(root) && !search ? (entriesAt(`/${path}`) ?? []) : [];
  return href.startsWith(OWN) || entry ? { ...entry, path } : undefined;
}

/** The file calls the function that was named at capture. @param {URL} wanted @param {import("./base.js").Entry} entry */
function passCallbacksOn({ searchParams }, { query }) {
  for (const [name, then] of new URLSearchParams(query)) {
    const now = searchParams.get(name);
    if (volatile.callback.test(name) && now && now !== then) scope[then] = (/** @type {unknown[]} */ ...values) => scope[now](...values);
  }
}

/**
 * Undefined for what is no web address. Without a `file`, the mirror lacks it, or the site answered with an error.
 * @param {unknown} reference @param {import("./table.js").Asking & { base?: URL | string }} asking @returns {Place | undefined}
 */
export function locate(reference, asking = {}) {
  const [given, base] = [String(reference), asking.base ?? baseUrl()];
  const url = URL.canParse(given, base) ? new URL(given, base) : undefined;
  if (!url || !/^(?:https?|ftps?|file):$/.test(url.protocol)) return undefined;
  const meant = [...(Object.hasOwn(mirror.hosts, url.host) ? [url] : []), ...meaningsOf(url)];
  // A script may also have read a path that the export has rewritten.
  const real = /^\s*(?:[a-z]+:|[/?#]|$)/i.test(given) ? url : new URL(given, ownFile);
  const candidates = [
    ...meant.map((wanted) => () => ({ wanted, entry: entryFor(wanted, asking) })),
    () => ({ wanted: meant[0] ?? url, entry: asking.body === undefined ? fileAt(real) : undefined }),
    ...(real === url ? [] : [oldAddress(real.href)]).map((wanted) => () => ({ wanted: wanted ?? url, entry: wanted && entryFor(wanted, asking) })),
  ];
  for (const candidate of candidates) {
    const { wanted, entry } = candidate();
    if (!entry) continue;
    passCallbacksOn(wanted, entry);
    return { wanted, entry, file: entry.text === undefined ? root + entry.path + (entry.ignoresQuery ? wanted.search : "") + wanted.hash : undefined };
  }
  return { wanted: meant[0] ?? url, isElsewhere: !meant.length && !mirror.isSealed };
}

/** @param {URL} wanted */
export const missingPage = (wanted) => `${OWN}missing.html#${wanted}`;

/** The real address to load for a reference. @param {unknown} reference @param {"part" | "picture" | "script" | "page"} kind */
export function led(reference, kind = "part") {
  const place = /^\s*(?:#|$)/.test(String(reference)) ? undefined : locate(reference, { mayBeAPicture: kind === "picture" });
  if (!place || place.file) return place?.file ?? String(reference);
  if (place.isElsewhere) return place.wanted.href;
  if (kind === "script" && !place.entry) helpers.onMiss?.(place.wanted.href, "");
  return kind === "page" ? missingPage(place.wanted) : `${OWN}missing?${kind}=${encodeURIComponent(place.wanted.href)}`;
}

/** A module that is not found keeps its name, which an import map may know. @param {unknown} specifier @param {string} [importer] */
helpers.module = (specifier, importer) => {
  const place = /^(?:\.{0,2}\/|https?:)/.test(String(specifier)) ? locate(specifier, { base: importer }) : undefined;
  if (place && !place.file) helpers.onMiss?.(place.wanted.href, "");
  return place ? (place.file ?? place.wanted.href) : specifier;
};
