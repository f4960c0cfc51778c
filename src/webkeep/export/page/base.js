// What the modules of a mirror's script share. It runs first in each page and worker, so it has the real built-ins.

/**
 * What the mirror has for a request. `export/table.py` says what the members mean.
 * @typedef {object} Entry
 * @property {string} [path]
 * @property {string} [query]
 * @property {string} [body]
 * @property {number} [time]
 * @property {"page" | "picture" | "download"} [kind]
 * @property {Record<string, string>} [asked]
 * @property {boolean} [isVariant]
 * @property {boolean} [ignoresQuery]
 * @property {string[]} [variesBy]
 * @property {string} [redirectsTo]
 * @property {number} [status]
 * @property {[string, string][]} [headers]
 * @property {string[]} [cookies]
 * @property {string} [text]
 * @property {number[]} [numbers]
 * @property {number[]} [sizes]
 */
/**
 * @typedef {object} Mirror
 * @property {Record<string, { folder: string, scheme: string, cookies: string[], sessionIds: [string, string][] }>} hosts The start page's first.
 * @property {boolean} isSealed
 * @property {boolean} hasSearch
 * @property {string[]} parts The first key in each part of the table.
 * @property {Record<string, Entry[]> | null} table If it has only one part.
 * @property {string[]} changesPages Headers with which scripts were given something other than a page.
 * @property {Record<string, string>} volatile
 * @property {{ number: string, densityMark: string, densityMarks: string[] }} sizes
 */
/** @typedef {{ url?: string, path?: string, root?: string, keepsAddress?: boolean, cookies?: string[], density?: number, still?: string, hasImportMap?: boolean }} Page */

/** The export puts the value here. @type {Mirror} */
export const mirror = /** @type {any} */ ("MIRROR");
/** @type {any} */
export const scope = self;
export const isWorker = !scope.document;
export const ownScript = /** @type {HTMLScriptElement} */ (scope.document?.currentScript);
/** One without a `url` only sends readers on. @type {Page} */
export const page = scope.__webkeepPage ?? JSON.parse(ownScript.dataset.page ?? "{}");
export const root = page.root ?? new URL("..", ownScript.src).href;
export const OWN = `${root}_webkeep/`;
export const isOnDisk = root.startsWith("file:");
export const realLocation = self.location;
export const plainFetch = self.fetch.bind(self);
export const { open: plainOpen, send: plainSend } = XMLHttpRequest.prototype;
/** What the site's rewritten scripts call, and what other frames read. @type {Record<string, any>} */
export const helpers = {};
Object.defineProperty(self, "__mirror", { value: helpers });

/** Undefined if it cannot be had. @param {string} url */
export function readAtOnce(url) {
  try {
    const request = new XMLHttpRequest();
    plainOpen.call(request, "GET", url, false);
    plainSend.call(request);
    return request.status === 200 ? String(request.response) : undefined;
  } catch {
    return undefined;
  }
}
