// What the tab calls, as `__webkeep`: the steps that move a page on until it is quiet, and what they found.

import { flags, fromTab, intercept, listen, nextPaint, nextTask, Promise, setTimeout, stringify, watch } from "./base.js";
import { everywhere, harvest, harvested, shownText } from "./harvest.js";
import { listeners, names, patterns, quietly, selectors } from "./lookups.js";
import { destinations, postedForms, pushed, redirect, reloads, reloadsAtOnce, routes } from "./navigation.js";
import { asksOfScreen } from "./screen.js";
import { isCutShort, lookAtRevealed, mayNoticeScrolling, revealed, scrollPanes } from "./scrolling.js";
import { stillCopy } from "./still.js";
import { readStorage, restoreStorage } from "./storage.js";
import { actions, chargeHurried, hasTimers, hurry, hurryReaction, LONGEST_NATURAL_DELAY, noteAction, skipPastAction } from "./timers.js";

// A step ends at the page's first request.

let [hasWorker, hasRunDeferred] = [false, false];
listen.call(document, "DOMContentLoaded", () => (hasRunDeferred = true));
watch(self, "fetch", () => (flags.hasAsked = true));
watch(XMLHttpRequest.prototype, "send", () => (flags.hasAsked = true));
for (const name of ["Worker", "SharedWorker", "WebSocket", "EventSource"]) {
  intercept(self, name, { construct: (...call) => ((flags.hasAsked = hasWorker = true), Reflect.construct(...call)) });
}
if (self.ServiceWorkerContainer) watch(ServiceWorkerContainer.prototype, "register", () => (hasWorker = true));

// The page may wait for more than the network: for a body that it reads, a database, a key or a compiler.

const LONGEST_WAIT = 3000;
const awaited = new Set();
/** @type {<T>(promise: Promise<T>) => Promise<T>} */
const noteAwaited = (promise) => (awaited.add(promise), promise.finally(() => awaited.delete(promise)));
/** @type {[object | undefined, string][]} */
const PROMISING = [
  [Response.prototype, "arrayBuffer blob bytes formData json text"],
  [Blob.prototype, "arrayBuffer bytes text"],
  [self.WebAssembly, "compile compileStreaming instantiate instantiateStreaming"],
  [self.SubtleCrypto?.prototype, "decrypt deriveBits deriveKey digest encrypt generateKey importKey sign verify"],
  [self.CacheStorage?.prototype, "open match"],
  [self.Cache?.prototype, "match"],
];
for (const [owner, methods] of PROMISING) {
  for (const name of owner ? methods.split(" ") : []) intercept(owner, name, { apply: (...call) => noteAwaited(Reflect.apply(...call)) });
}
for (const [owner, name, ends] of /** @type {const} */ ([[IDBFactory.prototype, "open", "success error"], [IDBDatabase.prototype, "transaction", "complete abort"]])) {
  intercept(owner, name, {
    apply(...call) {
      const request = Reflect.apply(...call);
      noteAwaited(new Promise((resolve) => ends.split(" ").forEach((type) => listen.call(request, type, resolve))));
      return request;
    },
  });
}
async function finishWaiting() {
  if (!awaited.size) return;
  const ended = Promise.allSettled(awaited);
  awaited.clear();
  await new Promise((resolve) => [ended.then(resolve), setTimeout(resolve, LONGEST_WAIT)]);
  await nextTask();
}

// A password that a flow types is reported, so that it can be masked under whatever name it is sent.
for (const type of ["change", "submit", "click", "keydown"]) {
  listen.call(self, type, (event) => {
    const { key } = /** @type {Partial<KeyboardEvent>} */ (event);
    if (!flags.isFree || (key && key !== "Enter")) return;
    for (const { value } of /** @type {HTMLInputElement[]} */ (everywhere("input[type=password]"))) value && fromTab.__webkeepPassword?.(value);
  }, true);
}

export function beginAction() {
  harvest(); // What the action draws belongs to where it leads, whether the address changes before or after.
  noteAction();
  [revealed.elements, revealed.looks] = [[], 0];
}

/** Ends what the latest action set going, and the page's animations. */
async function react() {
  skipPastAction();
  if (!actions) return false;
  for (const animation of document.getAnimations()) {
    if (Number.isFinite(animation.effect?.getComputedTiming().endTime) && animation.playbackRate) animation.finish();
  }
  return (await lookAtRevealed()) || hurryReaction();
}

/** Each says whether it did anything, and so must be called again. */
const STEPS = { load: () => hurry(LONGEST_NATURAL_DELAY), scroll: scrollPanes, react, linger: () => hurry(120_000) };

const PARTINGS = ["beforeunload", "unload", "pagehide", "pageswap", "visibilitychange", "freeze", "storage", "message"];
let mayActLater = false;
for (const name of ["requestAnimationFrame", "fetchLater"]) watch(self, name, () => (mayActLater = true));
if (self.Scheduler) watch(Scheduler.prototype, "postTask", () => (mayActLater = true));

const isAtRest = () => !(hasTimers() || hasWorker || mayActLater || document.getAnimations().length || everywhere("video, audio, meta[http-equiv=refresh i]").length);

/** Whether nothing is set to run or load, by itself or when the page is left. */
const isInert = () => isAtRest() && !PARTINGS.some((type) => listeners.has(type) || [self, document].some((target) => Reflect.get(target, `on${type}`)));

export const api = {
  /** @param {keyof typeof STEPS} name @param {boolean} wasFruitful */
  async step(name, wasFruitful) {
    chargeHurried(wasFruitful);
    flags.hasAsked = false;
    if (wasFruitful) revealed.looks = 0;
    await finishWaiting();
    for (const element of /** @type {HTMLImageElement[]} */ (everywhere("[loading=lazy]"))) element.loading = "eager";
    const isLoading = document.readyState === "loading";
    const didSomething = !isLoading && !flags.isFree && (await STEPS[name]());
    await nextPaint();
    const awaitsScripts = document.readyState === "interactive" && !hasRunDeferred;
    const isBusy = isLoading || awaitsScripts || didSomething || flags.hasAsked || awaited.size > 0;
    const isDone = name === "load" && !isBusy && document.readyState === "complete" && isAtRest() && !mayNoticeScrolling();
    return stringify({ isBusy, isDone, hasWorker, reloadsAtOnce });
  },
  /** @param {boolean} withText */
  collect(withText) {
    return quietly(() => {
      harvest(true);
      /** @type {Record<string, unknown>} */
      const found = { markup: harvested.splice(0), routes: routes(), text: "", redirect, reloads, isCutShort };
      for (const [name, set] of Object.entries({ destinations, history: pushed, postedForms, selectors, names, patterns, asksOfScreen })) found[name] = [...set];
      if (withText) {
        if (scrollX || scrollY) scrollTo({ top: 0, left: 0, behavior: "instant" });
        found.text = shownText();
        found.title = document.title;
        Object.assign(found, stillCopy(/** @type {[string, string][]} */ (found.markup)[0]?.[1]));
        found.isInert = isInert();
      }
      return stringify(found);
    });
  },
  setFree: (/** @type {boolean} */ value) => void (flags.isFree = value),
  readStorage,
  restoreStorage,
  reload: () => void ((flags.mayLeave = true), setTimeout(() => location.reload())),
  forget: () => [localStorage, sessionStorage].forEach((storage) => storage.clear()),
};
Object.defineProperty(self, "__webkeep", { value: api });
