// Runs in every frame of the recording window, in a world of its own that the page's scripts cannot reach.

const tell = (kind, values) => self.tellWebkeep(JSON.stringify({ kind, ...values }));
const all = (selector) => [...document.querySelectorAll(selector)];

// What is typed into these fields is masked wherever it turns up.
for (const type of ["change", "submit", "keydown", "click"]) {
  addEventListener(type, (event) => {
    if (type === "keydown" && event.key !== "Enter") return;
    const secret = "input:is([type=password], [autocomplete*=password], [autocomplete*=cc-number], [autocomplete*=cc-csc], [autocomplete*=one-time-code])";
    const fields = [...all(secret), ...event.composedPath().filter((each) => each.matches?.(secret))];
    for (const { value } of fields) if (value) tell("secret", { value });
  }, true);
}

function otherSizes() {
  const listed = all("img[srcset], source[srcset]").flatMap((each) =>
    [...each.srcset.matchAll(/[\s,]*(\S*[^\s,])(?:,+\s|[^,]*)/g)].map((match) => match[1]));
  const named = all("img[src], link[rel~=stylesheet][href]").map((each) => each.src ?? each.href);
  return [...listed, ...named].filter((each) => !each.startsWith("data:")).map((each) => URL.parse(each, document.baseURI)?.href);
}

function shownText(page) {
  const frames = [...page.querySelectorAll("iframe, frame")].filter((each) => each.contentDocument);
  return [page.body?.innerText ?? "", ...frames.map((each) => shownText(each.contentDocument))].join("\n");
}

// Reading a page's text takes time, so a page that never rests is read ever more seldom.
let [timer, wait, shownAt] = [null, 300, null];
function look() {
  timer = null;
  const links = self.isOffline ? [...new Set([...document.links].map((each) => each.href))] : [];
  tell("page", { url: location.href, title: document.title, text: shownText(document).slice(0, 1e6), parts: otherSizes(), links });
}
function lookSoon() {
  if (location.href !== shownAt) [shownAt, wait, timer] = [location.href, 300, clearTimeout(timer)];
  timer ??= setTimeout(look, (wait = Math.min(wait * 1.5, 30_000)));
}

self.markLinks = (stored) => {
  for (const link of document.links) if (link.href in stored) link.dataset.webkeep = stored[link.href] ? "stored" : "unstored";
};

self.showNotice = (text) => {
  const note = Object.assign(document.createElement("div"), { onclick: () => note.remove() });
  note.attachShadow({ mode: "closed" }).textContent = `webkeep: ${text}`;
  note.style.cssText = "all:initial;position:fixed;z-index:2147483647;right:1em;bottom:1em;max-width:28em;padding:.7em 1em;" +
    "font:14px/1.4 system-ui;color:#222;background:#fdf3d7;border:1px solid #c9a53c;border-radius:6px";
  document.documentElement.append(note);
  setTimeout(() => note.remove(), 15_000);
};

// What the user did last tells whether a script's change of the address is a change of page.
function watchAddress() {
  let [cause, typed] = ["script", ""];
  const on = (type, listener) => addEventListener(type, listener, { capture: true, passive: true });
  on("input", (event) => {
    const [field] = event.composedPath();
    [cause, typed] = [event.inputType || field.type === "range" ? "typing" : "press", `${field.value ?? field.textContent}`];
  });
  on("pointerdown", () => (cause = "press"));
  on("click", (event) => event.composedPath()[0].type === "range" || (cause = "press"));
  on("keydown", (event) => {
    const [field] = event.composedPath();
    if (event.key === "Enter" || !field.matches?.(":read-write")) cause = "press";
  });
  on("wheel", () => cause === "press" && (cause = "script"));
  const path = (url) => url.pathname + url.hash.split("?")[0];
  self.navigation?.addEventListener("navigate", ({ destination, navigationType }) => {
    const next = new URL(destination.url);
    if (next.href === location.href) return;
    // The last digit of a code may lead to another page, whose address has nothing of what was typed.
    const start = encodeURIComponent(typed.trim().slice(0, 2).toWellFormed()).toLowerCase();
    if (cause === "typing" && path(next) !== path(location) && !path(next).toLowerCase().includes(start)) cause = "press";
    tell("address", { url: next.href, how: navigationType, cause });
    if (cause === "press") cause = "script";
  });
}

if (self === top) {
  watchAddress();
  const tellView = () => tell("view", { url: location.href, isInView: !document.hidden });
  tellView();
  document.addEventListener("visibilitychange", tellView);
  addEventListener("pageshow", () => (tellView(), setTimeout(look)));
  self.navigation?.addEventListener("navigatesuccess", lookSoon);
  new MutationObserver(lookSoon).observe(document, { subtree: true, childList: true, characterData: true });
  addEventListener("click", (event) => {
    const choice = event.isTrusted && event.target.dataset?.webkeepChoice;
    if (choice) tell("choice", { choice });
  });
  if (self.isOffline) {
    const sheet = new CSSStyleSheet();
    sheet.replaceSync("a[data-webkeep=unstored] { text-decoration: underline dashed #c33 !important; opacity: .65 }");
    document.adoptedStyleSheets.push(sheet);
  }
}
