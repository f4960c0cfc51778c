// Finds a page's controls from their listeners, and finds each again when it is to be worked.
// The tab joins this with the modules beside it in one scope, and it uses their exports without importing them.

const VERBS = {
  click: "click", mousedown: "click", mouseup: "click", pointerdown: "click", pointerup: "click", toggle: "click", focus: "click",
  dblclick: "dblclick", doubleclick: "dblclick",
  mouseenter: "hover", mouseover: "hover", pointerenter: "hover", pointerover: "hover",
  change: "change", input: "change", submit: "submit", keydown: "keys", keyup: "keys",
  mousemove: "move", pointermove: "move",
};
const MOST_CONTROLS = 600;
const MOST_OPTIONS = 300;
const MOST_GUESSES = 5000;
const FEW_OF_A_KIND = 3;
const TRIES = { listener: 15, guess: 8, link: 2 };
const LOOKS_WORKABLE = `button, summary, select, input, [tabindex]:not([tabindex='-1']), [aria-controls], [aria-expanded],
  [aria-haspopup], [role=button], [role=tab], [role=option], [role^=menuitem], [role=switch], [role=checkbox],
  [role=radio], [role=treeitem], [role=slider], [role=link], a`;
const NAMES_AN_ARROW = /Arrow(Left|Right|Down)|\b(39|37|40)\b/;

// Listeners. They are noted as they are added, which reaches closed shadow roots and every frame alike.

const heard = new Map(); // From a target to its events, and from each of those to its handlers.
function hear(registry, target, type, handler) {
  if (!Object.hasOwn(VERBS, type) || !handler) return;
  const events = registry.get(target) ?? registry.set(target, new Map()).get(target);
  (events.get(type) ?? events.set(type, new Set()).get(type)).add(handler);
}
watch(EventTarget.prototype, "addEventListener", (target, type, handler) => hear(heard, target ?? self, type, handler));
watch(EventTarget.prototype, "removeEventListener", (target, type, handler) => heard.get(target ?? self)?.get(type)?.delete(handler));
for (const owner of [HTMLElement.prototype, SVGElement.prototype, Document.prototype, self]) {
  for (const type of Object.keys(VERBS)) {
    const property = Object.getOwnPropertyDescriptor(owner, `on${type}`);
    if (!property?.set) continue;
    Object.defineProperty(owner, `on${type}`, {
      ...property,
      set(handler) {
        hear(heard, this ?? self, type, handler);
        property.set.call(this ?? self, handler);
      },
    });
  }
}

const sourceOf = (handler) => String(handler.value ?? handler.handleEvent ?? handler); // Vue wraps them in `value`.
const ownKey = (target, start) => Object.keys(target).find((key) => key.startsWith(start));
function within(scope, selector) {
  const root = scope === self ? document : scope;
  try {
    return [...root.querySelectorAll(selector)];
  } catch {
    return [];
  }
}

/** jQuery has one listener for all its handlers, and keeps each with the selector that it is for. */
function jQueryEvents(target) {
  const stores = Object.keys(target).filter((key) => /^jQuery\d+$/.test(key)).map((key) => target[key]?.events);
  return stores.find(Boolean) ?? (stores.length ? self.jQuery?._data?.(target, "events") : null);
}

/** Each element's events and handlers, with delegation undone. `guessed` gets those for which that took a guess. */
function listenersByElement(guessed) {
  const found = new Map();
  let hasReact = false;
  for (const [target, events] of heard) {
    if (!(target === self || target.isConnected)) continue;
    const isReactRoot = ownKey(target, "_reactListening") || ownKey(target, "__reactContainer");
    hasReact ||= isReactRoot || target === document;
    const ofJQuery = jQueryEvents(target);
    for (const { selector, handler, origType } of Object.values(ofJQuery ?? {}).flat()) {
      if (!selector) delegate(found, guessed, target, origType, handler);
      else for (const element of within(target, selector.replace(/^\s*>/, ":scope >"))) hear(found, element, origType, handler);
    }
    for (const [type, handlers] of events) {
      for (const handler of handlers) {
        const isDispatcher = (ofJQuery && /\.triggered\b/.test(handler)) || (isReactRoot && /\[native code\]/.test(handler));
        if (!isDispatcher && !/^function \w*\$?\d?\(\) ?\{\s*\}$/.test(handler)) delegate(found, guessed, target, type, handler);
      }
    }
  }
  for (const element of everywhere(Object.keys(VERBS).map((type) => `[on${type}]`).join())) {
    for (const type of Object.keys(VERBS)) element.hasAttribute(`on${type}`) && delegate(found, guessed, element, type, element.getAttribute(`on${type}`));
  }
  for (const link of everywhere("a[href^='javascript:' i]:not([href*='void'], [href='javascript:;'])")) hear(found, link, "click", link.href);
  for (const element of hasReact ? everywhere("body *").slice(0, 20_000) : []) {
    const props = element[ownKey(element, "__reactProps$") ?? ownKey(element, "__reactEventHandlers$")];
    for (const [name, handler] of Object.entries(props ?? {})) {
      if (/^on[A-Z]/.test(name) && typeof handler === "function") hear(found, element, name.slice(2).toLowerCase(), handler);
    }
  }
  return found;
}

/** After how many actions: a handler of the whole page, by its source, and an element that one may be meant for. */
const [firstHeard, firstSeen] = [new Map(), new WeakMap()];

/** A handler on a container may be meant for anything inside that looks workable, or that it names. */
function delegate(found, guessed, target, type, handler) {
  const isPage = [self, document, document.documentElement, document.body].includes(target) || target instanceof ShadowRoot;
  const verb = VERBS[type];
  if (type === "focus" && isPage) return;
  if (verb === "keys" || verb === "move") return hear(found, isPage ? document.body : target, type, handler);
  if (!isPage) hear(found, target, type, handler);
  if (!verb || type === "toggle" || type === "focus" || type.endsWith("enter") || (!isPage && target.matches(LOOKS_WORKABLE) && !target.matches("[tabindex]"))) return;
  const source = sourceOf(handler);
  let meant = within(target, { change: "select, input", submit: "form" }[verb] ?? ":not(*)");
  if (verb !== "change" && verb !== "submit") {
    for (const [, , text] of source.slice(0, 5000).matchAll(/(?:closest|matches|is|contains|hasClass|Name ?={2,3} ?|\.id ?={2,3} ?)\(?(['"`])(.{1,80}?)\1/g)) {
      const named = within(target, /^[\w-]+$/.test(text) ? `${text}, .${text}, #${text}` : text);
      for (const element of named.filter((each) => !each.matches("a[href]:not([href^='#'])"))) hear(found, element, type, handler);
    }
    const looksAtItsTarget = isPage || source.length < 200 || /target|composedPath|srcElement/i.test(source);
    if (looksAtItsTarget) meant = workableWithin(target, verb);
  }
  // What a popup adds to the whole page while it is open is not meant for what was there before.
  if (isPage && !firstHeard.has(source)) firstHeard.set(source, actions);
  for (const element of meant) {
    if (!firstSeen.has(element)) firstSeen.set(element, actions);
    if (isPage && firstHeard.get(source) > firstSeen.get(element)) continue;
    if (!found.has(element) && verb !== "change") guessed.add(element);
    hear(found, element, type, handler);
  }
}

function workableWithin(target, verb) {
  const all = (target === self ? document : target).querySelectorAll?.("*") ?? [];
  const workable = [];
  for (let index = 0; index < Math.min(all.length, MOST_GUESSES); index++) {
    if (looksWorkable(all[index], verb)) workable.push(all[index]);
  }
  return workable;
}

const looksClickable = new WeakMap(); // Forgotten when the element changes.
const points = (element) => element && getComputedStyle(element).cursor === "pointer";
const isData = (name) => /^data-(?!v-?[\da-f]{6}|astro-cid-|svelte-h$)/i.test(name);
function looksWorkable(element, verb) {
  if (verb === "click" && looksClickable.has(element)) return looksClickable.get(element);
  if (element.parentElement?.closest("head, a[href], button, a svg") || element.localName === "head") return false;
  // What React has drawn gets its handlers from React, and has data for the sake of styles and tests.
  const hasData = element.getAttributeNames().some(isData) && !ownKey(element, "__reactFiber$");
  if (hasData && element.childElementCount < 8 && !isContainer(element)) return true;
  if (verb !== "click") return element.matches("[aria-haspopup], a");
  const answer = element.matches(LOOKS_WORKABLE) || (!element.closest("pre") && points(element) && !points(element.parentElement));
  looksClickable.set(element, answer);
  return answer;
}

// Controls

const hash = (text) => [...text].reduce((sum, letter) => (Math.imul(sum, 31) + letter.charCodeAt(0)) | 0, 7).toString(36).replace("-", "");
const isShown = (element) => element.checkVisibility({ visibilityProperty: true }) && element.getClientRects().length > 0;
const versions = new WeakMap(); // How often a menu's options have been changed.
const leftAlone = new WeakSet();
let controls = new Map();
let hasTooMany = false;

function labelOf(element) {
  const named = element.getAttribute("aria-label") || element.labels?.[0]?.firstChild?.textContent.trim() || element.labels?.[0]?.textContent;
  const own = element.matches("select") ? element.name || element.id : element.matches("input") ? element.placeholder || element.name || element.defaultValue : element === document.body ? "the page" : element.innerText ?? "";
  return (named || own.trim() || element.title || element.alt || element.id || element.localName).slice(0, 200).replace(/\s+/g, " ").trim().slice(0, 60);
}

/** What the markup calls an element, by which a tab, a pager or a filter is known. A bare list goes by its parent's. */
function namesOf(element) {
  const said = ["role", "id", "class", "rel", "data-toggle", "data-bs-toggle", "aria-label"].map((name) => element?.getAttribute(name) ?? "");
  return `${said.join(" ").slice(0, 150)} ${element?.matches("ul, ol") && element.parentElement?.matches("nav") ? namesOf(element.parentElement) : ""}`;
}

/** Whether it comes first in a tree's item. What acts on the item, such as adding to it, stands after its name. */
function opensBranch(element) {
  const item = element.closest("[role=treeitem]");
  if (!item || item === element) return Boolean(item);
  const before = new Range();
  before.setStart(item, 0);
  before.setEndBefore(element);
  return !String(before).trim();
}

/** What a person would touch to work it, which for a hidden box or a <details> is something else. */
function handleOf(element) {
  if (element.matches("details")) return element.querySelector("summary");
  return element.labels?.[0] && !(isShown(element) && element.offsetWidth > 2) ? element.labels[0] : element;
}

function actionsOf(element, events, isGuessed) {
  const verbs = new Set([...events.keys()].map((type) => VERBS[type]));
  const says = (verb, pattern) => [...events].some(([type, handlers]) => VERBS[type] === verb && [...handlers].some((each) => pattern.test(sourceOf(each))));
  if (element.matches("select")) {
    const options = [...element.options].filter((option) => !option.disabled && option.value !== "");
    hasTooMany ||= options.length > MOST_OPTIONS;
    return options.slice(0, MOST_OPTIONS).map((option) => ["choose", option.value]);
  }
  if (element.matches("input[type=range]")) {
    const [least, most, step] = [Number(element.min || 0), Number(element.max || 100), Number(element.step) || 1];
    const stops = Math.min(Math.floor((most - least) / step), 30) || 1;
    return Array.from({ length: stops + 1 }, (_, stop) => ["slide", String(least + ((most - least) * stop) / stops)]);
  }
  if (element.matches("textarea, [contenteditable], input:not([type=checkbox], [type=radio], [type=button], [type=submit], [type=image])")) {
    const isForSearch = element.matches("input[type=search], [role=combobox], [role=search] input") || /search|such|cherch|busca|^q$|query/i.test(`${element.name} ${element.id} ${element.className} ${element.placeholder}`) || element.name === "q";
    return isForSearch && element.matches("input:not([type=password], [type=hidden], [type=file])") && ["change", "keys", "submit"].some((verb) => verbs.has(verb)) ? [["type", ""]] : events.has("focus") ? [["click", ""]] : [];
  }
  const isChoice = element.matches("input[type=checkbox], input[type=radio]");
  const actions = ["hover", "click", "dblclick"].filter((verb) => verbs.has(verb) || (verb === "click" && isChoice) || (verb === "hover" && verbs.has("move") && element !== document.body)).map((verb) => [verb, ""]);
  const isSlider = element.matches("[role=slider]");
  if (verbs.has("keys") && (isSlider || says("keys", NAMES_AN_ARROW) || element.matches("[tabindex]:not(a, button, [role=button])"))) {
    actions.push(...["ArrowRight", "ArrowLeft", "ArrowDown"].map((key) => ["press", key]));
  }
  const isGrabbed = events.has("mousedown") || events.has("pointerdown");
  const isFollowed = verbs.has("move") || says("click", /move/i) || [self, document].some((page) => heard.get(page)?.has("mousemove") || heard.get(page)?.has("pointermove"));
  const invites = () => !isGuessed || isSlider || /grab|move|resize|scroll/.test(getComputedStyle(element).cursor);
  if (isGrabbed && (isFollowed || isSlider) && !element.matches("a, button") && invites()) actions.push(["drag", "right"], ["drag", "left"]);
  return actions;
}

/** What has no listener of its own, and yet reveals or feeds a control that has. */
function addHelpers(found, guessed) {
  const add = (element, type, why) => element && !found.get(element)?.has(type) && hear(found, element, type, why);
  for (const [element, events] of [...found]) {
    for (const handler of events.get("submit") ?? []) {
      for (const field of element.elements ?? []) {
        add(field, field.type === "submit" ? "click" : "change", handler);
        guessed.delete(field);
      }
    }
    if (guessed.has(element)) continue;
    if (element.matches("button, input[type=button]")) {
      for (const menu of groupOf(element)?.querySelectorAll("select, input[type=radio]") ?? []) add(menu, "change", "feeds a button");
    }
    if (!element.isConnected || !handleOf(element) || isShown(handleOf(element))) continue;
    if (element.closest("details:not([open])")) add(element.closest("details:not([open])"), "toggle", "hides a control");
    else {
      let [box, parent] = [element, element.parentElement];
      for (let steps = 0; parent && !isShown(parent) && steps < 4; steps++) [box, parent] = [parent, parent.parentElement];
      const id = CSS.escape(box.id);
      if (id && box.matches("[popover], dialog")) add(everywhere(`[popovertarget=${id}], [commandfor=${id}]`)[0], "click", "hides a control");
      for (const choice of parent?.querySelectorAll(":scope > input:is([type=checkbox], [type=radio])") ?? []) add(choice, "change", "hides a control");
      if (parent?.matches("li, [class*=drop i], [class*=menu i], nav *")) add(parent, "mouseover", "hides a control");
    }
  }
}

/** The form or small box in which menus and their button belong together. */
function groupOf(element) {
  let group = element.form ?? element.parentElement;
  for (let steps = 0; group && steps < 2 && !group.querySelector("select, input[type=radio]"); steps++) group = group.parentElement;
  return group?.querySelectorAll("button, input[type=button], input[type=submit]").length <= 2 ? group : null;
}

/** Its text changes with whatever opens in it, and it is still the same control. */
const isContainer = (element) => element.getElementsByTagName("*").length > 30 && element.querySelector("a[href], button, input") !== null;

function listControls(mostOfAKind = MOST_CONTROLS / 2) {
  const guessed = new Set();
  const found = listenersByElement(guessed);
  addHelpers(found, guessed);
  const counts = new Map();
  const kinds = new Map(); // A page's thousands of links share a few handlers.
  const listed = [];
  controls = new Map();
  const inOrder = [...found].filter(([element]) => element instanceof Element);
  inOrder.sort(([one], [other]) => (one.compareDocumentPosition(other) & Node.DOCUMENT_POSITION_FOLLOWING ? -1 : 1));
  for (const [element, events] of inOrder) {
    const handle = handleOf(element);
    // A GET form that no script takes over is the HTTP tier's business.
    const sendsAForm = element.form && ["submit", "image"].includes(element.type) && (element.form.method === "post" || guessed.has(element));
    const href = element.matches("a") ? element.getAttribute("href") ?? "" : "";
    if (!handle || sendsAForm || leftAlone.has(element) || element.matches(":disabled, [aria-disabled=true], form") || /^(#[/!].|mailto:|tel:)/.test(href)) continue;
    const isLink = guessed.has(element) && /^(?!#$|javascript:)./i.test(href) && !element.getAttributeNames().some((name) => name.startsWith("data-"));
    const handlers = [...events].flatMap(([type, each]) => [...each].map((handler) => [type, sourceOf(handler).slice(0, 400)]));
    // One that is suspected only for its data is known by that, since its classes may be generated.
    const isByData = guessed.has(element) && !element.matches(LOOKS_WORKABLE) && !points(element);
    const marks = isByData ? element.getAttributeNames().filter(isData) : [...element.classList];
    const classes = isLink ? [] : marks.filter((name) => !/\d|activ|select|open|current|expand|show|focus|hover/i.test(name));
    const look = isLink ? "link" : `${element.localName} ${element.type ?? ""} ${element.role ?? ""} ${classes.sort()}${/^(?!#|javascript:)./i.test(href) ? " link" : ""}`;
    const sources = handlers.map(([, source]) => source);
    const written = `${guessed.has(element)} ${look} ${sources}`;
    if (!kinds.has(written)) kinds.set(written, hash(look + sources.map((source) => source.replace(/\d+|(['"]).*?\1/g, guessed.has(element) ? "$&" : ""))));
    const kind = kinds.get(written);
    const ofKind = (counts.get(kind) ?? 0) + 1;
    hasTooMany ||= listed.length >= MOST_CONTROLS || (ofKind > MOST_CONTROLS / 2 && !guessed.has(element));
    if (ofKind > Math.min(isLink ? 40 : Infinity, mostOfAKind) || !isShown(handle)) continue;
    counts.set(kind, ofKind);
    const label = labelOf(element);
    const identity = hash([kind, element.id.replace(/:r\w+:|\d{4,}/, ""), isContainer(element) ? "" : label.replace(/\d+/g, ""), href, element.matches("input") ? element.defaultValue : "", handlers].join());
    counts.set(identity, (counts.get(identity) ?? 0) + 1);
    const key = `${identity}-${counts.get(identity)}`;
    const actions = actionsOf(element, events, guessed.has(element));
    if (!actions.length || listed.length >= MOST_CONTROLS) continue;
    controls.set(key, element);
    const group = element.matches("select, button, input") && groupOf(element);
    const worked = element.closest("label")?.control ?? element;
    listed.push({
      key, kind, label, actions, handlers,
      tag: element.localName,
      tries: TRIES[isLink ? "link" : guessed.has(element) ? "guess" : "listener"],
      hint: `${label} ${element.className?.baseVal ?? element.className} ${element.id} ${element.rel ?? ""}`.slice(0, 200),
      names: `${namesOf(worked)} ${opensBranch(element) ? "branch-opener" : ""}`,
      container: namesOf(worked.parentElement?.closest(":not(li, label)")),
      isChoice: worked.matches("select, input:is([type=checkbox], [type=radio], [type=range]), [role=option], [role=radio]"),
      version: versions.get(element) ?? 0,
      group: group ? everywhere(group.localName).indexOf(group) + group.localName : "",
    });
  }
  return listed;
}

/** Enough to tell whether the page is worth exploring. What is left out here is not too many for that. */
function glance() {
  const listed = listControls(FEW_OF_A_KIND);
  hasTooMany = false;
  return { controls: listed };
}

// States

const touched = new Set();
let isChanged = true;
let lastState = null;
const stateChanges = new MutationObserver((records) => {
  isChanged = true;
  for (const { target, type, attributeName } of records) {
    const element = target instanceof Element ? target : target.parentElement;
    looksClickable.delete(element);
    if (element && touched.size < 2000) touched.add(element);
    const menu = (type === "childList" || attributeName === "disabled") && element?.closest("select");
    if (menu) versions.set(menu, (versions.get(menu) ?? 0) + 1);
  }
});
// A popover, or a box that a style opens, shows more without any change to the document.
for (const type of ["beforetoggle", "change"]) listen.call(self, type, () => (isChanged = true), true);
const shownLinks = new Set();
let clickedLink = "";
listen.call(self, "click", (event) => {
  const link = event.composedPath().find((each) => each.matches?.("a[href]:not([href^='#'])"));
  clickedLink = String(link?.href ?? "");
}, true);

/** The page's controls, a name for how it looks, and the links that it has not shown before. */
function state(isFresh) {
  for (const root of roots) stateChanges.observe(root, { subtree: true, childList: true, attributes: true, characterData: true });
  if (!isChanged && !isFresh) return { ...lastState, links: unseen([...destinations]), url: location.href, clickedLink };
  isChanged = false;
  const links = [...addedLinks(), ...everywhere("a[href]")];
  harvest();
  const listed = listControls();
  const looks = [...touched].filter((each) => each.isConnected).map((each) => `${each.childElementCount} ${each.src ?? ""} ${each.getAttribute("class")} ${each.getAttribute("style")} ${each.hidden} ${each.textContent.slice(0, 80)}`);
  lastState = { controls: listed, hasTooMany, name: hash(listed.map(({ key, actions }) => key + actions).join() + looks.join()) };
  return { ...lastState, links: unseen([...destinations, ...links.map((link) => String(link.href))]), url: location.href, clickedLink };
}
const unseen = (links) => links.filter((link) => link.startsWith("http") && !shownLinks.has(link) && shownLinks.add(link));

// Acting

/** Brings a control into view, and gives a point at which it, and nothing over it, would be hit. */
function locate(key) {
  const element = controls.get(key);
  const handle = element?.isConnected && !element.matches(":disabled") && handleOf(element);
  if (!handle || !isShown(handle)) return {};
  const pointAt = () => {
    for (const box of [...handle.getClientRects()].slice(0, 3)) {
      const [left, top] = [Math.max(box.left, 0), Math.max(box.top, 0)];
      const [width, height] = [Math.min(box.right, innerWidth) - left, Math.min(box.bottom, innerHeight) - top];
      for (const share of width > 0 && height > 0 ? [0.5, 0.1, 0.9] : []) {
        const [x, y] = [left + width * share, top + height * share];
        const hit = handle.getRootNode().elementFromPoint(x, y);
        if (hit && (handle.contains(hit) || hit.control === element)) return { x, y, width: box.width };
      }
    }
    return null;
  };
  // The frame's own place on the screen may be out of sight, so it always scrolls.
  return (isMain && pointAt()) || (handle.scrollIntoView({ block: "center", inline: "center", behavior: "instant" }), pointAt()) || {};
}

function begin(key, verb, value) {
  beginAction();
  clickedLink = "";
  const element = controls.get(key);
  if (verb === "press" && element === document.body) return document.activeElement?.blur(), { isDone: false, x: 0, y: 0 };
  const point = locate(key);
  if (point.x === undefined) return point;
  if (verb === "press" || verb === "type") element.focus();
  if (verb === "type") element.select();
  if (verb !== "choose" && verb !== "slide") return { ...point, isHovered: element.matches(":hover"), mayEnter: element.form?.method !== "post" };
  // A menu's own pop-up is out of the reach of real input. The prototype's setter is the one that React watches.
  Object.getOwnPropertyDescriptor(Object.getPrototypeOf(element), "value").set.call(element, value);
  for (const type of ["input", "change"]) element.dispatchEvent(new Event(type, { bubbles: true, composed: true }));
  return { ...point, isDone: true };
}

// Consent

const ABOUT_CONSENT = /cookie|consent|gdpr|privacy|datenschutz|zustimmung|einwilligung|confidentialit|privacidad|куки|クッキー|쿠키/i;
const DECLINES = /reject|declin|refus|deny|disagree|no,? thanks|(necessary|essential|required)|without accept|ablehn|lehne ab|notwendig|sans accepter|rechaz|rifiut|recus|rejeit|weiger|odrzu|avvis|afvis|отклон|拒否|拒绝|거부/i;
const DISMISSES = /(\bok(ay)?|^(got it|close|dismiss|continue|x|×|✕))\W*$|understand/i;
const ACCEPTS = /accept|agree|allow|akzept|zustimm|einverstanden|erlaub|zulass|acept|accett|aceit|akkoord|zgadzam|godkänn|godta|hyväksy|принять|同意|接受|동의/i;
const ANSWERS = new RegExp([DECLINES, DISMISSES, ACCEPTS].map((each) => each.source).join("|"), "i");
const SAYS_ALL = /\b(all|alle[sn]?|tou[ts]|tod[oa]s?|tutt[io]|alla|kaikki|wszystk\w+)\b|все|すべて|全部|모두/i;

/** The buttons of consent walls, each with its words and its wall. */
function consentButtons() {
  const floats = (element) => element.matches("dialog, [role$=dialog]") || /fixed|sticky/.test(getComputedStyle(element).position) || (!isMain && element === document.body) || /cookie|consent/i.test(element.id);
  const found = [];
  for (const button of everywhere("button, a, [role=button], input[type=button], input[type=submit], [onclick]").slice(0, 5000)) {
    const label = (button.textContent.trim() || button.value || button.ariaLabel || "").slice(0, 60);
    // In a language that we lack, its markup may still say what it does.
    const meaning = ANSWERS.test(label) ? label : `${button.id} ${button.className}`.match(/accept|allow|reject|declin|deny/i)?.[0];
    if (!label || !meaning || !isShown(button) || leftAlone.has(button)) continue;
    let wall = button;
    while (wall && !(floats(wall) && ABOUT_CONSENT.test(`${wall.id} ${wall.className} ${wall.textContent}`))) wall = wall.parentElement ?? wall.getRootNode().host;
    if (wall && wall.innerText.length <= 6000) found.push({ button, label, meaning, wall });
  }
  return found;
}

/** Chooses the button for the first of some answers that a wall offers. The wall's other controls are left alone. */
function consentButton(answers) {
  const buttons = consentButtons();
  const declining = buttons.filter(({ meaning }) => DECLINES.test(meaning));
  const accepting = buttons.filter((each) => ACCEPTS.test(each.meaning) && !declining.includes(each));
  const offered = {
    decline: declining[0],
    dismiss: buttons.find((each) => DISMISSES.test(each.meaning) && !accepting.includes(each)),
    accept: accepting.find(({ label }) => SAYS_ALL.test(label)) ?? accepting[0],
  };
  const answer = answers.find((each) => offered[each]);
  if (!answer) return {};
  const { button, label, wall } = offered[answer];
  for (const element of wall.querySelectorAll("*")) leftAlone.add(element);
  controls.set("consent", button);
  return { label, withholds: answer !== "accept" && Boolean(offered.accept ?? (answer === "decline" && offered.dismiss)) };
}

function outline() {
  for (const [number, element] of [...controls.values()].entries()) {
    handleOf(element).style.setProperty("outline", "2px solid #e0218a", "important");
    const { left, top } = handleOf(element).getBoundingClientRect();
    const badge = document.documentElement.appendChild(document.createElement("div"));
    badge.textContent = number + 1;
    badge.style.cssText = `position:absolute;z-index:2147483647;left:${left + scrollX}px;top:${Math.max(top + scrollY - 14, 0)}px;
      padding:0 3px;font:bold 11px/14px sans-serif;color:#fff;background:#e0218a`;
  }
  return {};
}

for (const [name, call] of Object.entries({ state, glance, begin, consentButton, outline })) {
  api[name] = (...values) => stringify(quietly(() => call(...values)));
}
