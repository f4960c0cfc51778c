// Scrolling, which only a page that would notice it needs.

import { flags, IntersectionObserver, nextPaint, watch } from "./base.js";
import { everywhere } from "./harvest.js";
import { listeners, quietly } from "./lookups.js";
import { allowMoreRuns, hurry, LONGEST_NATURAL_DELAY, mayBePolling, realNow } from "./timers.js";

const [MOST_GROWTHS, MOST_FRUITLESS_LOOKS] = [100, 200];
const watched = new Set();
/** @type {WeakMap<Element, { top: number, left: number, growths: number, size: number }>} */
let progress = new WeakMap();
/** For an app that shows another page in the same document. */
export const forgetScrolling = () => void (progress = new WeakMap());
/** What the page began to watch since the latest action, and how many of those were looked at in vain. */
export const revealed = { elements: /** @type {Element[]} */ ([]), looks: 0 };
export let isCutShort = false;
let hasScrollProperty = false;

watch(IntersectionObserver.prototype, "observe", (_, target) => [watched.add(target), revealed.elements.push(target)]);
watch(IntersectionObserver.prototype, "unobserve", (_, target) => watched.delete(target));
const scrollProperty = Object.getOwnPropertyDescriptor(HTMLElement.prototype, "onscroll");
Object.defineProperty(HTMLElement.prototype, "onscroll", {
  ...scrollProperty,
  set(handler) {
    hasScrollProperty = true;
    scrollProperty?.set?.call(this, handler);
  },
});

/** @param {Element} element */
const isPane = (element) =>
  (element.scrollHeight > element.clientHeight + 20 || element.scrollWidth > element.clientWidth + 200) &&
  element.clientHeight > 20 && /auto|scroll/.test(getComputedStyle(element).overflow) && element.localName !== "pre";

/** Moves one pane on by a screen, and back a little at its end in case it grew. Says whether it moved. @param {Element} pane */
function scrollOn(pane) {
  const [height, width] = pane === document.scrollingElement ? [innerHeight, innerWidth] : [pane.clientHeight, pane.clientWidth];
  const state = progress.get(pane) ?? { top: 0, left: 0, growths: 0, size: pane.scrollHeight };
  progress.set(pane, state);
  if (pane.scrollHeight > state.size) [state.size, state.growths] = [pane.scrollHeight, state.growths + 1];
  const [bottom, right] = [pane.scrollHeight - height, pane.scrollWidth - width];
  if (state.top >= bottom && state.left >= right) return false;
  if (state.growths > MOST_GROWTHS) return !(isCutShort = true);
  if (state.top < bottom) state.top = Math.min(state.top + Math.max(height * 0.9, 100), bottom);
  else state.left = Math.min(state.left + Math.max(width * 0.9, 100), right);
  pane.scrollTo({ top: state.top, left: state.left, behavior: "instant" });
  return true;
}

export function mayNoticeScrolling() {
  const hasHandler = self.onscroll || document.onscroll || everywhere("[onscroll]").length || hasScrollProperty;
  return Boolean(hasHandler || listeners.has("scroll") || listeners.has("scrollend") || watched.size || mayBePolling());
}

export async function scrollPanes() {
  if (!mayNoticeScrolling() || !document.scrollingElement) return false;
  const began = realNow();
  let hasMoved = false;
  for (const pane of [document.scrollingElement, ...everywhere("body,div,ul,ol,main,section,article,aside,nav,tbody,table").filter((each) => quietly(() => isPane(each)))]) {
    while (!flags.hasAsked && realNow() - began < 500 && quietly(() => scrollOn(pane))) {
      hasMoved = true;
      await nextPaint();
      allowMoreRuns();
      await hurry(LONGEST_NATURAL_DELAY); // Some pages load only what has been in view for a moment.
    }
  }
  return hasMoved;
}

/** What an action revealed may load only when it is seen. Says whether there was any. */
export async function lookAtRevealed() {
  const began = realNow();
  const hasMore = () => revealed.elements.length > 0 && revealed.looks < MOST_FRUITLESS_LOOKS;
  if (!hasMore()) return false;
  await nextPaint();
  do {
    revealed.looks++;
    revealed.elements.shift()?.scrollIntoView({ block: "nearest", behavior: "instant" });
    await nextPaint();
  } while (hasMore() && realNow() - began < 500);
  return true;
}
