// Ties a page or a worker to its mirror. The rules for routers, sockets and screens are those of replay.

import { tellDensity } from "../../replay/page/density.js";
import { watchRouter, withoutFragment } from "../../replay/page/routers.js";
import { replayedSocket } from "../../replay/page/sockets.js";
import { here, led, locate, site } from "./addresses.js";
import { sendOn } from "./arrival.js";
import { helpers, isOnDisk, isWorker, mirror, ownScript, page, plainFetch, realLocation, root, scope } from "./base.js";
import { keepCookies } from "./cookies.js";
import { leadElements } from "./elements.js";
import { leadLocation } from "./location.js";
import { leadNavigation, load, ourSearch } from "./navigation.js";
import { leadRequests, noteMiss } from "./requests.js";
import { entriesAt } from "./table.js";
import { leadWorkers } from "./workers.js";

function followRouter() {
  helpers.onMiss = watchRouter({
    here: () => here().href,
    hasPage: async (url) => Boolean(locate(url)?.file),
    load(url, replaces) {
      const real = led(url, "page");
      const isHere = withoutFragment(real) === withoutFragment(realLocation.href);
      load(real, replaces);
      if (isHere && real.includes("#")) realLocation.reload(); // Or it would only move within the page.
    },
    search: (words, replaces) => mirror.hasSearch && load(ourSearch(words), replaces),
  });
}

/** They were stored with the outermost page. */
async function conversations() {
  const pages = [here(), site];
  try {
    pages.unshift(scope.top.__mirror.here());
  } catch {
    // Another site has put the mirror in a frame.
  }
  const keys = pages.flatMap(({ host, pathname, search, hash }) => [hash, ""].map((route) => `@${host}${pathname}${search}${route}`));
  const entry = keys.map((key) => entriesAt(key)?.[0]).find(Boolean);
  return entry ? (await plainFetch(root + entry.path)).json() : [];
}

/** For a module that is named by code which the export could not see, such as what `eval` runs. */
function addImportMap() {
  const imports = { [`${new URL(root).origin}/`]: root + mirror.hosts[site.host].folder };
  for (const [host, { folder }] of Object.entries(mirror.hosts)) imports[`http://${host}/`] = imports[`https://${host}/`] = root + folder;
  imports[root] = root;
  document.head.appendChild(Object.assign(document.createElement("script"), { type: "importmap", textContent: JSON.stringify({ imports }) })).remove();
}

/** @param {string} path */
function offerStillCopy(path) {
  const notice = document.createElement("div");
  const style = "position:fixed;z-index:2147483647;inset:auto 0 0;margin:0;padding:.5em 1em;font:14px system-ui;color:#222;background:#fdf3d7";
  const shadow = notice.attachShadow({ mode: "open" });
  shadow.innerHTML = `<p style="${style}">This archived page may not work. <a>Open its still copy</a> <button>Close</button></p>`;
  shadow.querySelector("a")?.setAttribute("href", root + path);
  shadow.querySelector("button")?.addEventListener("click", () => notice.remove());
  document.documentElement.append(notice);
}

function startPage() {
  // A framework that takes over the whole document expects to find it as its server wrote it.
  ownScript.previousElementSibling?.remove();
  ownScript.remove();
  if (!page.hasImportMap && !isOnDisk) addImportMap();
  keepCookies();
  leadLocation();
  leadElements();
  leadRequests();
  leadWorkers();
  leadNavigation();
  followRouter();
  if (page.density) tellDensity(page.density);
  scope.WebSocket = replayedSocket(
    () => conversations().catch(() => []),
    (url, { data }) => noteMiss({ method: "POST", url: url.replace(/^ws/, "http"), headers: new Headers(), body: data }, "websocket"),
  );
  navigator.sendBeacon = () => true;
  // It would answer in place of the files, and outlast the mirror.
  if (scope.ServiceWorkerContainer) ServiceWorkerContainer.prototype.register = () => new Promise(() => {});
  addEventListener("load", () => page.still && offerStillCopy(page.still));
}

function startWorker() {
  helpers.load = scope.importScripts.bind(self);
  Object.defineProperty(self, "location", { value: here() });
  leadRequests();
  leadWorkers();
}

helpers.here = here;
if (isWorker) startWorker();
else if (!sendOn()) startPage();
