// Storage and cookies. All archived sites share one origin, so each gets its own share of the tab's storage.

import { ADDRESS, here, page, tabStorage } from "./base.js";

/** @typedef {{ name: string, value: string, domain: string, path: string, expires: number | null }} Cookie */

const MOST_RELOADS = 3;
const MASKED = "[masked]"; // Such a cookie shows that it was set, and is no reason to forget a real value.

/** wombat gives each document empty storage. @param {string} prefix */
function storageUnder(prefix) {
  const names = () => Object.keys(tabStorage).flatMap((key) => (key.startsWith(prefix) ? [key.slice(prefix.length)] : []));
  const methods = Object.setPrototypeOf(
    {
      get length() {
        return names().length;
      },
      key: (/** @type {number} */ place) => names()[place] ?? null,
      getItem: (/** @type {string} */ name) => tabStorage.getItem(prefix + name),
      setItem: (/** @type {string} */ name, /** @type {string} */ value) => tabStorage.setItem(prefix + name, value),
      removeItem: (/** @type {string} */ name) => tabStorage.removeItem(prefix + name),
      clear: () => names().forEach(methods.removeItem),
    },
    page.Storage.prototype,
  );
  /** @param {string | symbol} name */
  const item = (name) => (typeof name === "string" ? (methods.getItem(name) ?? undefined) : undefined);
  return new Proxy(Object.create(methods), {
    get: (target, name) => (name in target ? target[name] : item(name)),
    set: (_, name, value) => (methods.setItem(String(name), value), true),
    has: (target, name) => name in target || item(name) !== undefined,
    deleteProperty: (_, name) => (methods.removeItem(String(name)), true),
    ownKeys: names,
    getOwnPropertyDescriptor: (_, name) => (item(name) === undefined ? undefined : { value: item(name), enumerable: true, writable: true, configurable: true }),
  });
}

/** @returns {Cookie[]} */
const jar = () => JSON.parse(tabStorage.getItem("cookies") ?? "[]").filter((/** @type {Cookie} */ { expires }) => expires === null || expires > Date.now());
/** A domain that begins with a dot takes in its subdomains. @type {(domain: string, host: string) => boolean} */
const covers = (domain, host) => domain === host || (domain[0] === "." && `.${host}`.endsWith(domain));
/** A frame that a script has written belongs to its page. */
const siteAddress = () => new URL(/^https?:/.test(here()) ? here() : page.__WB_replay_top.WB_wombat_location.href);

/** @param {string} line As in Set-Cookie. @param {URL} from @param {boolean} replaces */
export function setCookie(line, from, replaces = true) {
  const [[name, value], ...rest] = line.split(";").map((part) => [...part.split(/=(.*)/s), ""].map((each) => each.trim()));
  const said = Object.fromEntries(rest.map(([attribute, content]) => [attribute.toLowerCase(), content]));
  const domain = said.domain ? said.domain.toLowerCase().replace(/^\.?/, ".") : from.hostname;
  const path = said.path?.startsWith("/") ? said.path : from.pathname.replace(/\/[^/]*$/, "") || "/";
  const expires = said["max-age"] ? Date.now() + 1000 * Number(said["max-age"]) : Date.parse(said.expires);
  const others = jar().filter((each) => each.name !== name || each.domain !== domain || each.path !== path);
  if (covers(domain, from.hostname) && ((replaces && value !== MASKED) || others.length === jar().length)) {
    tabStorage.setItem("cookies", JSON.stringify([...others, { name, value, domain, path, expires }]));
  }
}

/** @param {unknown} line */
const writeCookie = (line) => setCookie(String(line), siteAddress());

function readCookies() {
  const { hostname, pathname } = siteAddress();
  const own = jar().filter(({ domain, path }) => covers(domain, hostname) && `${pathname}/`.startsWith(path.replace(/\/?$/, "/")));
  return own.map(({ name, value }) => `${name}=${value}`).join("; ");
}

/** wombat ignores a reload, since one that a page makes by itself would only bring the same page again. */
function allowReloads() {
  const state = () => JSON.stringify([Object.entries(localStorage), Object.entries(sessionStorage), readCookies()]);
  const [before, key] = [state(), `reloads ${ADDRESS}`];
  const reloads = Number(tabStorage.getItem(key));
  tabStorage.removeItem(key);
  Object.getPrototypeOf(page.WB_wombat_location).reload = () => {
    const isAsked = navigator.userActivation?.isActive;
    if (reloads >= MOST_RELOADS || !(isAsked || state() !== before)) return;
    tabStorage.setItem(key, String(isAsked && performance.now() > 500 ? 0 : reloads + 1));
    location.reload();
  };
}

/** @param {string[]} cookies Those that the page's response set. @param {string[]} fromTheStart Those that its site gives a visitor who arrives. */
export function keepState(cookies, fromTheStart) {
  const site = siteAddress();
  for (const name of ["localStorage", "sessionStorage"]) {
    const storage = storageUnder(`${name} ${site.origin} `);
    Object.defineProperty(self, name, { get: () => storage });
  }
  Object.defineProperty(document, "cookie", { get: readCookies, set: writeCookie });
  for (const line of fromTheStart) setCookie(line, new URL("/", site), false);
  for (const line of cookies) setCookie(line, site);
  allowReloads();
}
