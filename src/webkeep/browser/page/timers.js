// The page's time. Short timers also run by themselves. Long ones run only when they are hurried, so that a
// page's time-outs do not fire while its requests wait for their turn.

import { clearTimeout, flags, nextTask, setInterval, setTimeout } from "./base.js";

/** @typedef {{ run: () => void, delay: number, due: number, callback: TimerHandler, action: number, source?: string }} Timer */

export const LONGEST_NATURAL_DELAY = 1000;
const [MOST_RUNS, REACTION_TIME] = [150, 10_000];
const timers = /** @type {Map<number, Timer>} */ (new Map());
/** By a callback's source, since a loop makes a new closure each time round. @type {Map<string, number>} */
const runs = new Map();
const hurried = /** @type {string[]} */ ([]);
export let skew = 0;
export let actions = 0;
let actedAt = 0;

export const realNow = performance.now.bind(performance);
const realDate = Date.now;
const now = () => realNow() + skew;
const date = () => Math.round(realDate() + skew);
performance.now = now;
Date.now = date;
self.Date = new Proxy(Date, {
  construct: (type, values, target) => Reflect.construct(type, values.length ? values : [date()], target),
});

/** @type {(native: typeof setTimeout, repeats: boolean) => typeof setTimeout} */
const scheduler = (native, repeats) => (callback, wait, ...values) => {
  const delay = Math.max(Number(wait) || 0, 0);
  const run = () => {
    if (repeats) timer.due = now() + Math.max(delay, 4);
    else cancel(id);
    typeof callback === "function" ? callback.apply(self, values) : (0, eval)(callback);
  };
  const id = native(run, delay > LONGEST_NATURAL_DELAY && !flags.isFree ? 2 ** 31 - 1 : delay);
  const timer = { run, delay, due: now() + delay, callback, action: actions };
  timers.set(id, timer);
  return id;
};
/** @param {number | undefined} id */
const cancel = (id) => void [timers.delete(Number(id)), clearTimeout(id)];
self.setTimeout = scheduler(setTimeout, false);
self.setInterval = scheduler(setInterval, true);
self.clearTimeout = self.clearInterval = cancel;
self.requestIdleCallback = (callback) => self.setTimeout(() => callback({ didTimeout: false, timeRemaining: () => 50 }), 1);
self.cancelIdleCallback = cancel;

/**
 * Runs timers in their order until one asks for something. Says whether any ran.
 * @param {number} longestDelay @param {(timer: Timer) => boolean} isMeant
 */
export async function hurry(longestDelay, isMeant = () => true) {
  const began = realNow();
  let count = 0;
  while (!flags.hasAsked && realNow() - began < 500) {
    let next;
    for (const timer of timers.values()) {
      timer.source ??= `${timer.action} ${timer.delay > 50 ? timer.delay : 0} ${timer.callback}`.slice(0, 300);
      const isDue = timer.delay <= longestDelay && isMeant(timer) && (runs.get(timer.source) ?? 0) < MOST_RUNS;
      if (isDue && !(next && next.due <= timer.due)) next = timer;
    }
    if (!next?.source) break;
    runs.set(next.source, (runs.get(next.source) ?? 0) + 1);
    skew += Math.max(next.due - now(), 0);
    try {
      next.run();
    } catch (error) {
      reportError(error);
    }
    count++;
    await nextTask();
    if (flags.hasAsked) hurried.push(next.source);
  }
  return count > 0;
}

/** A timer whose requests bring nothing new is a poll, and is soon left alone. @param {boolean} wasFruitful */
export function chargeHurried(wasFruitful) {
  for (const source of hurried.splice(0)) runs.set(source, (runs.get(source) ?? 0) + (wasFruitful ? 3 : MOST_RUNS));
}
export const allowMoreRuns = () => runs.forEach((count, source) => count < 2 * MOST_RUNS && runs.set(source, Math.min(count, MOST_RUNS - 3)));
export const hasTimers = () => timers.size > 0;
export const mayBePolling = () => runs.size > 0 && timers.size > 0;

export const noteAction = () => void ([actions, actedAt] = [actions + 1, now()]);
export const skipPastAction = () => void (skew += Math.max(actedAt + 500 - now(), 0));
/** Runs what the latest action set going, but not the page's older timers. */
export const hurryReaction = () => hurry(REACTION_TIME, (timer) => timer.action === actions && timer.due <= actedAt + REACTION_TIME);
