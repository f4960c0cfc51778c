// Starts wombat, and then mends the page and ties it to the archive.

import { tellDensity } from "../../replay/page/density.js";
import { watchRouter } from "../../replay/page/routers.js";
import { replayedSocket } from "../../replay/page/sockets.js";
import { mendAddresses } from "./addresses.js";
import { ADDRESS, here, page, plainFetch, PREFIX, replayed, STAMP } from "./base.js";
import { mendBuiltins } from "./builtins.js";
import { keepState, setCookie } from "./state.js";
import { mendWindows } from "./windows.js";

/** What the server says of the page. It comes where wabac expects cookies, as its one way into a page. */
const told = JSON.parse(decodeURIComponent(page.wbinfo.presetCookie || "{}"));
const fromTheWorker = navigator.serviceWorker;

/** @param {string} question @param {string[]} urls */
const askTheServer = async (question, urls) => (await plainFetch(new URL(`../../${question}?stamp=${STAMP}`, PREFIX), { method: "POST", body: urls.join("\n") })).json();

/** @param {string} url @param {boolean} replaces */
function load(url, replaces) {
  const isHere = url.split("#")[0] === here().split("#")[0];
  location[replaces ? "replace" : "assign"](replayed(url));
  if (isHere && url.includes("#")) location.reload(); // Or it would only move within the page.
}

function listenToTheWorker() {
  const onMiss = watchRouter({
    here,
    load,
    hasPage: async (url) => (await askTheServer("held", [url]))[0],
    search: (words, replaces) => load(new URL(`/?webkeep=search&q=${encodeURIComponent(words)}`, here()).href, replaces),
  });
  fromTheWorker.onmessage = async ({ data: { url, body, cookies, isMissing }, ports: [reply] }) => {
    for (const line of cookies) setCookie(line, new URL(url));
    if (!(isMissing && (await onMiss(url, body)))) reply.postMessage(null);
  };
}

/** A message is reported as a request that misses, so that a router and a check both learn of it. */
function replaySockets() {
  const outermost = page.__WB_replay_top;
  page.WebSocket = replayedSocket(
    () => askTheServer("sockets", [outermost.WB_wombat_location.href, outermost.wbinfo.url]).catch(() => []),
    (url, { data }) => plainFetch(replayed(url.replace(/^ws/, "http")), { method: "POST", body: data, headers: { "X-Webkeep-Socket": "1" } }),
  );
}

/** A framework that takes over the whole document expects to find it as its server wrote it. */
function removeInsert() {
  const own = /** @type {Node} */ (document.currentScript);
  const isMark = (/** @type {Node | null} */ node) => node instanceof Comment && /^ (End )?WB Insert $/.test(node.data);
  /** @param {"previousSibling" | "nextSibling"} way */
  const upToTheMark = (way) => {
    const nodes = [];
    for (let node = own[way]; node && !isMark(nodes.at(-1) ?? null); node = node[way]) nodes.push(node);
    return nodes;
  };
  const before = upToTheMark("previousSibling");
  new MutationObserver((_, observer) => {
    const after = upToTheMark("nextSibling");
    if (!isMark(after.at(-1) ?? null)) return;
    observer.disconnect();
    const lineEnds = [before.at(-1)?.previousSibling, after.at(-1)?.nextSibling].filter((node) => node?.nodeValue === "\n");
    for (const node of [own, ...before, ...after, ...lineEnds]) node?.parentNode?.removeChild(node);
  }).observe(/** @type {Node} */ (own.parentNode), { childList: true });
}

/** Scripts that send each device to its own pages would undo the banner's switch. @param {string} [userAgent] */
function tellDevice(userAgent) {
  if (!userAgent || /Mobi/.test(userAgent) === /Mobi/.test(navigator.userAgent)) return;
  Object.defineProperty(Navigator.prototype, "userAgent", { get: () => userAgent });
  if ("NavigatorUAData" in page) Object.defineProperty(page.NavigatorUAData.prototype, "mobile", { get: () => /Mobi/.test(userAgent) });
}

const startWombat = page._WBWombatInit;
page._WBWombatInit = (/** @type {object} */ about) => {
  page._WBWombatInit = startWombat;
  const density = told.density ?? devicePixelRatio;
  page._WBWombatInit(Object.assign(about, { presetCookie: "", pixel_ratio: density }));
  tellDensity(density);
  tellDevice(told.userAgent);
  mendBuiltins();
  mendAddresses();
  mendWindows();
  keepState(told.cookies ?? [], told.firstCookies ?? []);
  replaySockets();
  if (/^https?:/.test(ADDRESS)) listenToTheWorker();
  // A still copy has no router, and each of its routes is a document of its own.
  if (told.isStill) addEventListener("hashchange", ({ newURL, oldURL }) => /#[/!]/.test(newURL + oldURL) && location.reload());
  removeInsert();
};
