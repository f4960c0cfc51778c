// What these modules share. The worker adds them to wombat, the script that wabac puts into every replayed page,
// so they run before that has changed anything. `start.js` calls the rest once it has.

/** @type {any} */
export const page = self;
export const wombat = page._WBWombat.prototype;
export const plainFetch = self.fetch.bind(self);
export const tabStorage = self.sessionStorage;
export const { url: ADDRESS, prefix: PREFIX, request_ts: STAMP } = /** @type {Record<string, string>} */ (page.wbinfo);

/** The page's address on its site. @returns {string} */
export const here = () => page.WB_wombat_location.href;
/** @param {string} url */
export const replayed = (url) => `${PREFIX}${STAMP}mp_/${url}`;
