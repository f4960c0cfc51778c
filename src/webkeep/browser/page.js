// Runs in every frame before the page's own scripts. It gives the tab, as `__webkeep`, the means to
// hurry the page's timers, to scroll it, and to collect what it showed and what its scripts looked at.
// The tab wraps it, with controls.js, in a function.

const { setTimeout, setInterval, clearTimeout, IntersectionObserver, MessageChannel, Promise } = self;
const { stringify } = JSON;
const listen = EventTarget.prototype.addEventListener;

/** Calls `watcher` with the receiver and the arguments before each call of a method. */
function watch(owner, name, watcher) {
  owner[name] = new Proxy(owner[name], {
    apply(method, receiver, values) {
      watcher(receiver, ...values);
      return Reflect.apply(method, receiver, values);
    },
  });
}
const nextTask = () =>
  new Promise((resolve) => {
    const { port1, port2 } = new MessageChannel();
    port1.onmessage = () => resolve(port1.close());
    port2.postMessage(0);
  });

// Painting. Styles, lazy images and observers all wait for it. A heavy page or a busy machine makes it
// late, and a document that is out of sight or still blocked may get none, so that one is hardly waited for.

const [LATE_PAINT, BRIEF_WAIT] = [2000, 50];
const watchSight = IntersectionObserver.prototype.observe;
let isPainted = self === top;

/** Ours is told with the page's observers. If we scrolled on sooner, many would read only the first of two reports. */
async function nextPaint() {
  const isExpected = isPainted && document.readyState !== "loading";
  await new Promise((resolve) => {
    const giveUp = () => resolve((isPainted &&= !isExpected));
    const limit = setTimeout(giveUp, isExpected ? LATE_PAINT : BRIEF_WAIT);
    const observer = new IntersectionObserver(([{ isIntersecting }]) => {
      isPainted = self === top || isIntersecting;
      observer.disconnect();
      clearTimeout(limit);
      resolve();
    });
    watchSight.call(observer, document.documentElement ?? new Image());
  });
  await nextTask();
}

// Time. Short timers also run by themselves. Long ones run only when they are hurried, so that a
// page's time-outs do not fire while its requests wait for their turn.

const LONGEST_NATURAL_DELAY = 1000;
const MOST_RUNS = 150;
const timers = new Map();
const runs = new Map(); // By a callback's source, since a loop makes a new closure each time round.
let hurried = [];
let skew = 0;
let actions = 0;
let actedAt = 0;
let isFree = false; // While a flow plays, the page keeps its own time and goes where it likes.
const realNow = performance.now.bind(performance);
const realDate = Date.now;
const now = () => realNow() + skew;
const date = () => Math.round(realDate() + skew + (self.__webkeepEpoch ?? 0));
performance.now = now;
Date.now = date;
self.Date = new Proxy(Date, {
  construct: (type, values, target) => Reflect.construct(type, values.length ? values : [date()], target),
});

const scheduler = (native, repeats) => (callback, wait, ...values) => {
  const delay = Math.max(Number(wait) || 0, 0);
  const run = () => {
    if (repeats) timer.due = now() + Math.max(delay, 4);
    else cancel(id);
    typeof callback === "function" ? callback.apply(self, values) : (0, eval)(callback);
  };
  const id = native(run, delay > LONGEST_NATURAL_DELAY && !isFree ? 2 ** 31 - 1 : delay);
  const timer = { run, delay, due: now() + delay, callback, action: actions };
  timers.set(id, timer);
  return id;
};
const cancel = (id) => void [timers.delete(Number(id)), clearTimeout(id)];
self.setTimeout = scheduler(setTimeout, false);
self.setInterval = scheduler(setInterval, true);
self.clearTimeout = self.clearInterval = cancel;
self.requestIdleCallback = (callback) => self.setTimeout(() => callback({ didTimeout: false, timeRemaining: () => 50 }), 1);
self.cancelIdleCallback = cancel;

/** Runs timers in their order until one asks for something. Says whether any ran. */
async function hurry(longestDelay, isMeant = () => true) {
  const began = realNow();
  let count = 0;
  while (!hasAsked && realNow() - began < 500) {
    let next;
    for (const timer of timers.values()) {
      timer.source ??= `${timer.action} ${timer.delay > 50 ? timer.delay : 0} ${timer.callback}`.slice(0, 300);
      const isDue = timer.delay <= longestDelay && isMeant(timer) && (runs.get(timer.source) ?? 0) < MOST_RUNS;
      if (isDue && !(next?.due <= timer.due)) next = timer;
    }
    if (!next) break;
    runs.set(next.source, (runs.get(next.source) ?? 0) + 1);
    skew += Math.max(next.due - now(), 0);
    try {
      next.run();
    } catch (error) {
      reportError(error);
    }
    count++;
    await nextTask();
    if (hasAsked) hurried.push(next.source);
  }
  return count > 0;
}

const REACTION_TIME = 10_000;
const MOST_FRUITLESS_LOOKS = 200;
let newlyWatched = [];
let looks = 0;
function beginAction() {
  harvest(); // What the action draws belongs to where it leads, whether the address changes before or after.
  actions++;
  actedAt = now();
  [newlyWatched, looks] = [[], 0];
}

/** What an action revealed may load only when it is seen. Says whether there was any. */
async function lookAtRevealed() {
  const began = realNow();
  const hasMore = () => newlyWatched.length > 0 && looks < MOST_FRUITLESS_LOOKS;
  if (!hasMore()) return false;
  await nextPaint();
  do {
    looks++;
    newlyWatched.shift().scrollIntoView({ block: "nearest", behavior: "instant" });
    await nextPaint();
  } while (hasMore() && realNow() - began < 500);
  return true;
}

/** Runs what the latest action set going, but not the page's older timers, and ends its animations. */
async function react() {
  skew += Math.max(actedAt + 500 - now(), 0);
  for (const animation of actions ? document.getAnimations() : []) {
    if (Number.isFinite(animation.effect?.getComputedTiming().endTime) && animation.playbackRate) animation.finish();
  }
  if (actions && (await lookAtRevealed())) return true;
  return actions > 0 && hurry(REACTION_TIME, (timer) => timer.action === actions && timer.due <= actedAt + REACTION_TIME);
}

// Requests. The tab knows them all, but only after a delay, in which no further timer may be hurried.

let hasAsked = false;
let hasWorker = false;
watch(self, "fetch", () => (hasAsked = true));
watch(XMLHttpRequest.prototype, "send", () => (hasAsked = true));
for (const name of ["Worker", "SharedWorker", "WebSocket", "EventSource"]) {
  self[name] &&= new Proxy(self[name], {
    construct: (...call) => ((hasAsked = hasWorker = true), Reflect.construct(...call)),
  });
}
if (self.ServiceWorkerContainer) watch(ServiceWorkerContainer.prototype, "register", () => (hasWorker = true));

// The tab takes a fetch for ended at its headers, but the page goes on only once it has read the body.

const LONGEST_READ = 3000;
const reads = new Set();
for (const name of ["arrayBuffer", "blob", "bytes", "formData", "json", "text"]) {
  Response.prototype[name] &&= new Proxy(Response.prototype[name], {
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

// Where the page tries to go. It stays, and the crawl goes there in its turn.

const destinations = new Set();
const pushed = new Set();
const postedForms = new Set();
let redirect = null;
let reloads = false;
let hasMovedItself = false;
self.alert = self.print = () => {};
self.confirm = () => isFree;
self.prompt = () => null;
self.open = (url) => (url && URL.canParse(url, document.baseURI) && destinations.add(new URL(url, document.baseURI).href), null);
if (self === top && self.navigation) {
  listen.call(navigation, "navigate", (event) => {
    const { url, sameDocument } = event.destination;
    if (sameDocument) {
      if (!actions && document.readyState !== "loading") quietly(harvest);
      hasMovedItself ||= !actions && !scrollY && new URL(url).pathname !== location.pathname;
      // A replaced query is a page's own bookkeeping.
      if (event.navigationType === "push" || new URL(url).pathname !== location.pathname) destinations.add(url);
      if (new URL(url).pathname !== location.pathname) pushed.add(url);
      return;
    }
    if (isFree) return void (event.formData || destinations.add(url));
    event.preventDefault();
    if (event.formData) postedForms.add(url);
    else if (actions) destinations.add(url);
    else if (url.split("#")[0] === location.href.split("#")[0]) reloads = true;
    else if (skew < 30_000) redirect ??= url;
    else destinations.add(url);
  });
}

// A password that a flow types is reported, so that it can be masked under whatever name it is sent.
for (const type of ["change", "submit", "click", "keydown"]) {
  listen.call(self, type, ({ key }) => {
    if (!isFree || (key && key !== "Enter")) return;
    for (const { value } of everywhere("input[type=password]")) value && self.__webkeepPassword?.(value);
  }, true);
}

// What the page showed, including what it has since taken away.

const REFERRING = "[href],[src],[srcset],[style*='url('],[poster],[data-src],style";
const roots = [document];
const changed = new Set();
let markup = [];
let isFirstHarvest = true;
const harvested = [];
const seenRules = new Set();
const changes = new MutationObserver((records) => {
  for (const { addedNodes, attributeName, target } of records) {
    for (const node of attributeName ? [target] : addedNodes) {
      const element = node instanceof Element ? node : node.parentElement?.closest("style");
      if (!element) continue;
      if (element.matches("script[src],link[href],iframe[src]")) hasAsked = true;
      if (attributeName) element.matches(REFERRING) && markup.push(element.outerHTML.slice(0, -element.innerHTML.length - 1) + ">");
      else changed.add(element);
    }
  }
});
const observe = (root) =>
  changes.observe(root, { subtree: true, childList: true, attributeFilter: ["href", "src", "srcset", "poster"] });
listen.call(document, "DOMContentLoaded", () => observe(document));
Element.prototype.attachShadow = new Proxy(Element.prototype.attachShadow, {
  apply(...call) {
    const root = Reflect.apply(...call);
    roots.push(root);
    observe(root);
    return root;
  },
});
const everywhere = (selector) => roots.flatMap((root) => [...quietly(() => root.querySelectorAll(selector))]);

/** Sets aside what is new with the present base URL, since `pushState` changes what its references mean. */
function harvest(withSheets = isFirstHarvest) {
  const parts = isFirstHarvest ? [document.documentElement?.outerHTML, ...roots.slice(1).map((root) => root.innerHTML)] : markup;
  for (const element of isFirstHarvest ? [] : changed) {
    if (element.matches(REFERRING) || element.querySelector(REFERRING)) parts.push(element.outerHTML);
  }
  const sheets = withSheets ? roots.flatMap((root) => [...root.styleSheets, ...root.adoptedStyleSheets]).filter((sheet) => !sheet.href) : [];
  const rules = sheets.flatMap((sheet) => [...sheet.cssRules].map((rule) => rule.cssText));
  const unseenRules = rules.filter((rule) => rule.includes("url(") && !seenRules.has(rule) && seenRules.add(rule));
  if (unseenRules.length) parts.push(`<style>${unseenRules.join("\n")}</style>`);
  // A reader's click on an older link goes by the new address.
  if (hasMovedItself && withSheets) parts.push(...everywhere("a[href]").map((link) => link.outerHTML));
  hasMovedItself &&= !withSheets;
  [isFirstHarvest, markup] = [false, []];
  changed.clear();
  if (harvested.at(-1)?.[0] === document.baseURI) harvested.at(-1)[1] += parts.join("");
  else if (parts.length) harvested.push([document.baseURI, parts.join("")]);
}

/** Links whose fragment is a page of its own, not a place in this one. */
function routes() {
  const isPlace = (name) => name === "top" || document.getElementById(name) || document.getElementsByName(name).length;
  const isRouted = listeners.has("hashchange") || listeners.has("popstate") || self.onhashchange || self.onpopstate;
  const found = new Set([...destinations].filter((url) => /#(\/|!)[^?]+$/.test(url)));
  for (const link of everywhere(isRouted ? "a[href*='#']" : "a[href*='#/'],a[href*='#!']")) {
    const [page, fragment] = String(link.href).split(/#(.*)/);
    const [route, query] = fragment?.split("?") ?? [];
    if (/^(\/|!.)/.test(route)) {
      // Some routers name a place in the page as ?id=heading.
      const namesPlace = query && [...new URLSearchParams(query).values()].every(isPlace);
      found.add(`${page}#${namesPlace ? route : fragment}`);
    } else if (fragment && page === location.href.split("#")[0] && !isPlace(fragment) && !isPlace(unescaped(fragment))) {
      found.add(link.href);
    }
  }
  return [...found];
}
function unescaped(text) {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}

// What the scripts looked for, by which the crawl tells which other pages they would treat differently.

const MOST_NOTED = 500;
const [selectors, names, patterns, texts, listeners] = [new Set(), new Set(), new Set(), new Set(), new Set()];
let isOurs = false;
const note = (set, value) => isOurs || set.size >= MOST_NOTED || set.add(String(value));
function quietly(action) {
  const before = isOurs;
  isOurs = true;
  try {
    return action();
  } finally {
    isOurs = before;
  }
}
for (const { prototype } of [Document, Element]) {
  for (const name of ["querySelector", "querySelectorAll"]) watch(prototype, name, (_, query) => note(selectors, query));
  watch(prototype, "getElementsByClassName", (_, name) => note(names, name));
  watch(prototype, "getElementsByTagName", (_, name) => note(names, name));
}
watch(Document.prototype, "getElementById", (_, id) => note(names, `#${id}`));
watch(DOMTokenList.prototype, "contains", (_, name) => note(names, name));
for (const method of ["getAttribute", "hasAttribute"]) watch(Element.prototype, method, (_, name) => note(names, name));
watch(EventTarget.prototype, "addEventListener", (_, type) => listeners.add(type));

function watchSearches() {
  const notePattern = (sought) => note(patterns, sought instanceof RegExp ? sought.source : RegExp.escape?.(String(sought)) ?? sought);
  for (const name of ["includes", "indexOf", "startsWith", "endsWith", "match", "matchAll", "search", "split", "replace", "replaceAll"]) {
    watch(String.prototype, name, (text, sought) => texts.has(text) && notePattern(sought));
  }
  for (const name of ["exec", "test"]) watch(RegExp.prototype, name, (pattern, text) => texts.has(text) && notePattern(pattern));
  for (const name of ["trim", "toLowerCase"]) {
    const method = String.prototype[name];
    watch(String.prototype, name, (text) => texts.has(text) && texts.add(method.call(text)));
  }
}
const TEXT_PROPERTIES = [[Node, "textContent"], [Node, "nodeValue"], [CharacterData, "data"], [HTMLElement, "innerText"], [Element, "innerHTML"]];
for (const [{ prototype }, name] of TEXT_PROPERTIES) {
  const property = Object.getOwnPropertyDescriptor(prototype, name);
  Object.defineProperty(prototype, name, {
    ...property,
    get() {
      const text = property.get.call(this);
      if (!isOurs && text?.length > 3 && texts.size < 20 * MOST_NOTED) {
        if (!texts.size) watchSearches(); // It slows every string, so only pages that read text pay.
        texts.add(text);
      }
      return text;
    },
  });
}

// Scrolling, which only a page that would notice it needs.

const MOST_GROWTHS = 100;
const watched = new Set();
const progress = new WeakMap();
let isCutShort = false;
watch(IntersectionObserver.prototype, "observe", (_, target) => [watched.add(target), newlyWatched.push(target)]);
watch(IntersectionObserver.prototype, "unobserve", (_, target) => watched.delete(target));

function panes() {
  const scrolls = (element) =>
    (element.scrollHeight > element.clientHeight + 20 || element.scrollWidth > element.clientWidth + 200) &&
    element.clientHeight > 20 && /auto|scroll/.test(getComputedStyle(element).overflow) && element.localName !== "pre";
  return [document.scrollingElement, ...everywhere("body,div,ul,ol,main,section,article,aside,nav,tbody,table").filter(scrolls)];
}

/** Moves one pane on by a screen, and back a little at its end in case it grew. Says whether it moved. */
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

async function scroll() {
  const hasHandler = self.onscroll || document.onscroll || everywhere("[onscroll]").length || hasScrollProperty;
  const mayNotice = hasHandler || listeners.has("scroll") || listeners.has("scrollend") || watched.size || runs.size > 0 && timers.size;
  if (!mayNotice || !document.scrollingElement) return false;
  const began = realNow();
  let hasMoved = false;
  for (const pane of panes()) {
    while (!hasAsked && realNow() - began < 500 && scrollOn(pane)) {
      hasMoved = true;
      await nextPaint();
      runs.forEach((count, source) => count < 2 * MOST_RUNS && runs.set(source, Math.min(count, MOST_RUNS - 3)));
      await hurry(LONGEST_NATURAL_DELAY); // Some pages load only what has been in view for a moment.
    }
  }
  return hasMoved;
}
let hasScrollProperty = false;
const onscroll = Object.getOwnPropertyDescriptor(HTMLElement.prototype, "onscroll");
Object.defineProperty(HTMLElement.prototype, "onscroll", {
  ...onscroll,
  set(handler) {
    hasScrollProperty = true;
    onscroll.set.call(this, handler);
  },
});

const STEPS = {
  /** Each of these three says whether it did anything, and so must be called again. */
  load: () => hurry(LONGEST_NATURAL_DELAY),
  scroll,
  react,
  linger: () => hurry(120_000),
};

const api = {
  async step(name, wasFruitful) {
    // A timer whose requests bring nothing new is a poll, and is soon left alone.
    for (const source of hurried) runs.set(source, runs.get(source) + (wasFruitful ? 3 : MOST_RUNS));
    [hurried, hasAsked] = [[], false];
    if (wasFruitful) looks = 0;
    await finishReading();
    for (const element of everywhere("[loading=lazy]")) element.loading = "eager";
    const isLoading = document.readyState === "loading";
    const didSomething = !isLoading && !isFree && (await STEPS[name]());
    await nextPaint();
    return stringify({ isBusy: isLoading || didSomething || hasAsked || reads.size > 0, hasWorker });
  },
  collect(withText) {
    return quietly(() => {
      harvest(true);
      const found = { markup: harvested.splice(0), routes: routes(), text: "", redirect, reloads, isCutShort };
      for (const [name, set] of Object.entries({ destinations, history: pushed, postedForms, selectors, names, patterns })) found[name] = [...set];
      if (withText) {
        if (scrollX || scrollY) scrollTo({ top: 0, left: 0, behavior: "instant" });
        const shadows = roots.slice(1).flatMap((root) => [...root.children].filter((child) => child.checkVisibility()));
        found.text = [document.body, ...shadows].map((element) => element?.innerText ?? "").join("\n");
        found.title = document.title;
      }
      return stringify(found);
    });
  },
  setFree: (value) => void (isFree = value),
  signIn: (items) => Object.entries(items ?? {}).forEach(([name, value]) => (localStorage[name] ??= value)),
  forget: () => [localStorage, sessionStorage].forEach((storage) => storage.clear()),
};
Object.defineProperty(self, "__webkeep", { value: api });
