// From a request to the file that answers it.

import { mirror, OWN, readAtOnce } from "./base.js";
import { stableBody, stableQuery } from "./volatile.js";

/** @typedef {{ body?: string, headers?: Headers, mayBeAPicture?: boolean }} Asking */

/** @type {Map<number, Record<string, import("./base.js").Entry[]> | null>} */
const parts = new Map(mirror.table ? [[0, mirror.table]] : []);

/** Undefined if the table cannot be read, as a large one cannot from a disk. @param {string} key */
export function entriesAt(key) {
  const number = Math.max(mirror.parts.findLastIndex((first) => first <= key), 0);
  if (!parts.has(number)) parts.set(number, JSON.parse(readAtOnce(`${OWN}table/${number}.json`) ?? "null"));
  const part = parts.get(number);
  return part ? (Object.hasOwn(part, key) ? part[key] : []) : undefined;
}

/** Each with its path. @param {URL} url @returns {import("./base.js").Entry[]} */
export function entriesOf({ host, pathname }) {
  if (!Object.hasOwn(mirror.hosts, host)) return [];
  const path = mirror.hosts[host].folder + pathname.slice(1).replace(/(^|\/)$/, "$1index.html");
  return (entriesAt(host + pathname) ?? [{}]).map((entry) => ({ path, ...entry }));
}

/** @param {URL} url */
function withSession(url) {
  for (const [place, value] of mirror.hosts[url.host]?.sessionIds ?? []) {
    const name = place.replaceAll(".", "\\.");
    const form = place[0] === "/" ? `^((?:[^/]*/){${+place.slice(1) + 2}})[^/?]*\\d[^/?]*` : `([?&;]${name}=)[^/?&;#]*`;
    url = new URL(url.href.replace(new RegExp(form), (_, start) => start + value));
  }
  return url;
}

/** Those that may answer a request with these headers, the best first. @type {(entries: import("./base.js").Entry[], headers: Headers) => import("./base.js").Entry[]} */
function fitting(entries, headers) {
  /** @param {import("./base.js").Entry} entry */
  const likeness = ({ asked = {} }) => Object.entries(asked).reduce((sum, [name, value]) => sum + (headers.get(name) === value ? 1 : -1), 0);
  const variants = entries.filter((each) => each.isVariant && Object.keys(each.asked ?? {}).every((name) => headers.has(name)) && likeness(each) >= 0);
  // A whole page in place of a part of it would be shown within itself.
  const plain = entries.filter(({ isVariant, kind, asked = {} }) => !isVariant && !(kind === "page" && mirror.changesPages.some((name) => headers.has(name) && !asked[name])));
  return [...variants.sort((one, other) => likeness(other) - likeness(one)), ...plain];
}

/** @type {(url: URL, asking: Asking) => import("./base.js").Entry | undefined} */
function sameRequest(url, { body, headers = new Headers() }) {
  const now = Date.now() / 1000;
  const entries = fitting(entriesOf(url).filter((each) => (body === undefined) === (each.body === undefined)), headers);
  return (
    entries.find(({ query = "" }) => body === undefined && query === url.search.slice(1)) ??
    entries.find(
      ({ query = "", time = now, body: then = "" }) =>
        stableQuery(query, [time]) === stableQuery(url.search, [now, time]) && (body === undefined || stableBody(then, [time]) === stableBody(body, [now])),
    ) ??
    entries.find((each) => each.ignoresQuery)
  );
}

/** The export has worked out which numbers in each picture's address are sizes. @param {URL} url */
function inAnotherSize(url) {
  const address = url.origin + url.pathname + url.search;
  const others = mirror.sizes.densityMarks.map((mark) => new URL(address.replace(new RegExp(mirror.sizes.densityMark, "i"), `${mark}$1`)));
  const atAnotherDensity = others.map((each) => sameRequest(each, {})).find((each) => each?.kind === "picture");
  /** @type {number[]} */
  const asked = [];
  const shape = (url.pathname + url.search).replace(new RegExp(mirror.sizes.number, "g"), (whole, number) => (number ? (asked.push(+number), "0") : whole));
  const siblings = (entriesAt(`#${url.host}${shape}`) ?? []).filter(({ numbers = [], sizes = [] }) => numbers.every((each, place) => sizes.includes(place) || each === asked[place]));
  /** A larger one is better than a smaller. @param {import("./base.js").Entry} entry */
  const distance = ({ numbers = [] }) => numbers.map((each, place) => Math.log((each + 1) / (asked[place] + 1))).reduce((sum, ratio) => sum + Math.max(ratio, -3 * ratio), 0);
  return atAnotherDensity ?? siblings.sort((one, other) => distance(one) - distance(other))[0];
}

/** @param {URL} url On the site. @param {Asking} asking */
export function entryFor(url, asking = {}) {
  const exact = sameRequest(url, asking) ?? sameRequest(withSession(url), asking);
  return exact ?? (asking.mayBeAPicture && asking.body === undefined ? inAnotherSize(url) : undefined);
}
