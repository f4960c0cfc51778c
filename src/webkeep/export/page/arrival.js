// A plain host gives one file for a path, whatever the query. That file sends the reader on to the right one.

import { SEARCH_FIELD } from "../../replay/page/routers.js";
import { missingPage, oldAddress, ownFile, site } from "./addresses.js";
import { helpers, mirror, page, realLocation, root } from "./base.js";
import { ourSearch } from "./navigation.js";
import { entriesOf, entryFor } from "./table.js";
import { stablePairs } from "./volatile.js";

/** The host may have added a slash, or have taken an extension off. @param {URL} url */
function spellingsOf(url) {
  const bare = url.pathname.replace(/\/(?:index\.html)?$/, "");
  const paths = [url.pathname, bare, `${bare}/`, `${bare}/index.html`, `${bare}.html`].filter(Boolean);
  return paths.map((pathname) => Object.assign(new URL(url), { pathname }));
}

function destination() {
  const { href, search, hash } = realLocation;
  if (page.url && (site.search || !search)) return undefined;
  const asked = page.url ? new URL(site.origin + site.pathname + search + hash) : oldAddress(href);
  const spellings = asked ? spellingsOf(asked) : [];
  const entry = spellings.map((each) => entryFor(each)).find((each) => each && each.text === undefined);
  if (entry) return root + entry.path === ownFile.href ? undefined : root + entry.path + (entry.ignoresQuery ? search : "") + hash;
  // A link from elsewhere may carry an argument that the site never heeded.
  const heeded = spellings.flatMap(entriesOf).flatMap((each) => each.variesBy ?? []);
  const unknown = stablePairs(search, [Date.now() / 1000]).filter(([name]) => heeded.includes(name));
  const words = mirror.hasSearch && unknown.find(([name]) => SEARCH_FIELD.test(name))?.[1];
  if (words) return ourSearch(words);
  if (asked && unknown.length) return missingPage(asked);
  const plain = page.url ? undefined : spellings.flatMap(entriesOf).find((each) => !each.query && each.kind && each.body === undefined && !each.isVariant);
  return plain && root + plain.path + hash;
}

/** Says whether this is not the page that the reader asked for. */
export function sendOn() {
  const real = destination();
  if (!real || real.split(/[?#]/)[0] === realLocation.href.split(/[?#]/)[0]) return !page.url;
  helpers.isSendingOn = true;
  stop();
  realLocation.replace(real);
  return true;
}
