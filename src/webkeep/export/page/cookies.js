// Cookies, which no static host sets, and which scripts may set for the site's own domain.

import { adjustSetter } from "../../replay/page/hooks.js";
import { site } from "./addresses.js";
import { isWorker, mirror, page, root } from "./base.js";

/** They are kept from whatever else lies on the mirror's host. @param {unknown} line */
const forTheMirror = (line) => `${String(line).replace(/;\s*(?:domain|path|secure|samesite|partitioned)\b[^;]*/gi, "")}; path=${new URL(root).pathname}`;

/** One whose value is masked shows that it was set, and is no reason to forget a real value. @param {string[]} lines */
export function setCookies(lines, replaces = true) {
  for (const line of isWorker || self.origin === "null" ? [] : lines) {
    const isSet = `; ${document.cookie}`.includes(`; ${line.split("=")[0]}=`);
    if (!isSet || (replaces && !line.includes("[masked]"))) document.cookie = line;
  }
}

export function keepCookies() {
  adjustSetter(Document.prototype, "cookie", forTheMirror);
  setCookies(mirror.hosts[site.host].cookies, false);
  setCookies(page.cookies ?? []);
}
