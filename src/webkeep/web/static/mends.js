// Runs at the start of every replayed page, and mends what wabac and its script, wombat, get wrong there.
// The worker adds it to wombat, so it runs before wombat has changed anything, and `afterWombat` just after.

/** @type {any} */
const page = self;
const tabStorage = self.sessionStorage;

// Few browsers can block WebRTC, and Chromium does so by ending the tab. Pages get an error instead.
page.RTCPeerConnection = page.webkitRTCPeerConnection = function RTCPeerConnection() {
  throw new DOMException("An archived page cannot use WebRTC", "NotAllowedError");
};

// wabac rewrites links to http and https alone.
self.addEventListener("click", (event) => {
  const url = /** @type {Element} */ (event.target).closest?.("a[href]")?.getAttribute("href")?.trim();
  const [start] = location.href.match(/^.*?\/w\/c\/\d*/) ?? [];
  if (!start || !/^(?!https?:)[a-z][\w+.-]*:\/\//i.test(url ?? "")) return;
  event.preventDefault();
  location.href = `${start}mp_/${url}`;
});

/** wombat gives each document empty storage. A site's pages share theirs, for as long as the tab is open. @param {string} origin */
function keepStorage(origin) {
  const stores = [self.localStorage, self.sessionStorage];
  /** @type {[string, string][][]} */
  const kept = JSON.parse(tabStorage.getItem(origin) ?? "[]");
  kept.forEach((items, place) => items.forEach((item) => stores[place].setItem(...item)));
  const contents = () => JSON.stringify(stores.map(Object.entries));
  const before = contents();
  self.addEventListener("pagehide", () => contents() !== before && tabStorage.setItem(origin, contents()));
  // wombat ignores a reload, which would only bring the same page again. With other storage it may not.
  Object.getPrototypeOf(page.WB_wombat_location).reload = () => contents() !== before && location.reload();
}

/** wombat shows scripts a stand-in for the window, which an event's options cannot take. React copies early clicks. */
function allowCopiedEvents() {
  for (const kind of ["UI", "Mouse", "Pointer", "Drag", "Touch", "Focus", "Keyboard", "Wheel", "Input", "Composition"]) {
    if (!page[`${kind}Event`]) continue;
    const type = new Proxy(page[`${kind}Event`], {
      construct(target, values, made) {
        if (values[1]?.view) {
          /** @type {Record<string, unknown>} */
          const options = {};
          for (const name in values[1]) options[name] = values[1][name]?.__WBProxyRealObj__ ?? values[1][name];
          values[1] = options;
        }
        return Reflect.construct(target, values, made);
      },
    });
    page[`${kind}Event`] = type;
    Object.defineProperty(type.prototype, "constructor", { value: type });
  }
}

/** @param {{ url: string }} about */
function afterWombat(about) {
  keepStorage(new URL(about.url).origin);
  allowCopiedEvents();
}

const startWombat = page._WBWombatInit;
page._WBWombatInit = (/** @type {{ url: string }} */ about) => {
  page._WBWombatInit = startWombat;
  page._WBWombatInit(about);
  afterWombat(about);
};
