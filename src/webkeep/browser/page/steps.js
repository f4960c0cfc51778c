// What the tab calls, as `__webkeep`: the steps that move a page on until it is quiet, and what they found.

import { flags, fromTab, intercept, listen, nextPaint, nextTask, Promise, setTimeout, stringify, watch } from "./base.js";
import { everywhere, harvest, harvested, shadowRoots } from "./harvest.js";
import { listeners, names, patterns, quietly, selectors } from "./lookups.js";
import { destinations, postedForms, pushed, redirect, reloads, routes } from "./navigation.js";
import { isCutShort, lookAtRevealed, revealed, scrollPanes } from "./scrolling.js";
import { actions, chargeHurried, hasTimers, hurry, hurryReaction, LONGEST_NATURAL_DELAY, noteAction, skipPastAction } from "./timers.js";

// A step ends at the page's first request.

let hasWorker = false;
watch(self, "fetch", () => (flags.hasAsked = true));
watch(XMLHttpRequest.prototype, "send", () => (flags.hasAsked = true));
for (const name of ["Worker", "SharedWorker", "WebSocket", "EventSource"]) {
  intercept(self, name, { construct: (...call) => ((flags.hasAsked = hasWorker = true), Reflect.construct(...call)) });
}
if (self.ServiceWorkerContainer) watch(ServiceWorkerContainer.prototype, "register", () => (hasWorker = true));

// The tab takes a fetch for ended at its headers, but the page goes on only once it has read the body.

const LONGEST_READ = 3000;
const reads = new Set();
for (const name of ["arrayBuffer", "blob", "bytes", "formData", "json", "text"]) {
  intercept(Response.prototype, name, {
    apply(...call) {
      const read = Reflect.apply(...call);
      reads.add(read);
      return read.finally(() => reads.delete(read));
    },
  });
}
async function finishReading() {
  if (!reads.size) return;
  const ended = Promise.allSettled(reads);
  reads.clear();
  await new Promise((resolve) => [ended.then(resolve), setTimeout(resolve, LONGEST_READ)]);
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

/** Whether nothing is set to run or load, by itself or when the page is left. */
function isInert() {
  const hearsParting = PARTINGS.some((type) => listeners.has(type) || [self, document].some((target) => Reflect.get(target, `on${type}`)));
  const isMoving = document.getAnimations().length || everywhere("video, audio, meta[http-equiv=refresh i]").length;
  return !(hearsParting || isMoving || hasTimers() || hasWorker || mayActLater);
}

export const api = {
  /** @param {keyof typeof STEPS} name @param {boolean} wasFruitful */
  async step(name, wasFruitful) {
    chargeHurried(wasFruitful);
    flags.hasAsked = false;
    if (wasFruitful) revealed.looks = 0;
    await finishReading();
    for (const element of /** @type {HTMLImageElement[]} */ (everywhere("[loading=lazy]"))) element.loading = "eager";
    const isLoading = document.readyState === "loading";
    const didSomething = !isLoading && !flags.isFree && (await STEPS[name]());
    await nextPaint();
    return stringify({ isBusy: isLoading || didSomething || flags.hasAsked || reads.size > 0, hasWorker });
  },
  /** @param {boolean} withText */
  collect(withText) {
    return quietly(() => {
      harvest(true);
      /** @type {Record<string, unknown>} */
      const found = { markup: harvested.splice(0), routes: routes(), text: "", redirect, reloads, isCutShort };
      for (const [name, set] of Object.entries({ destinations, history: pushed, postedForms, selectors, names, patterns })) found[name] = [...set];
      if (withText) {
        if (scrollX || scrollY) scrollTo({ top: 0, left: 0, behavior: "instant" });
        const shadows = shadowRoots().flatMap((root) => [...root.children].filter((child) => child.checkVisibility()));
        found.text = /** @type {HTMLElement[]} */ ([document.body, ...shadows]).map((element) => element?.innerText ?? "").join("\n");
        found.title = document.title;
        found.isInert = isInert();
      }
      return stringify(found);
    });
  },
  setFree: (/** @type {boolean} */ value) => void (flags.isFree = value),
  signIn: (/** @type {object | undefined} */ items) => Object.entries(items ?? {}).forEach(([name, value]) => (localStorage[name] ??= value)),
  forget: () => [localStorage, sessionStorage].forEach((storage) => storage.clear()),
};
Object.defineProperty(self, "__webkeep", { value: api });
