// Starts the replay worker, frames the archived page, and tells the library where that page goes.

const library = document.documentElement.dataset.library;
const frame = document.querySelector("iframe");
const prefix = new URL("w/c/", location.href).href;
const tell = (message) => parent.postMessage(message, library);

const MARKS = `
  [data-webkeep=held] { outline: 2px solid #1a9850 !important; outline-offset: 1px !important }
  [data-webkeep=missing] { outline: 2px dashed #d73027 !important; outline-offset: 1px !important; opacity: .65 }`;
const LINKS_AT_A_TIME = 200;

const served = new Map(); // From a frame's address to the capture that the worker answered it with.
const loadedAt = new WeakMap(); // A document's first address, which stays when its scripts change the route.
let reported = "";
let reportedTitle = "";
let isReady = false;
let takesFocus = false;
let isMarking = false;
let markingUnderWay = false;

function report() {
  const page = frame.contentDocument;
  const address = page && frame.contentWindow.location.href;
  const [, stamp, url] = address?.startsWith(prefix) ? address.slice(prefix.length).match(/^(\d*)\w*\/(.*)/) : [];
  if (!url) return;
  if (!loadedAt.has(page)) {
    const [navigation] = frame.contentWindow.performance.getEntriesByType("navigation");
    // The replayed page's own `name` would give the original URL.
    loadedAt.set(page, navigation ? PerformanceEntry.prototype.toJSON.call(navigation).name : address);
  }
  const first = loadedAt.get(page).split("#")[0];
  const state = JSON.stringify({ type: "at", url, stamp, capture: served.get(first) });
  if (served.has(first) && state !== reported) tell(JSON.parse((reported = state)));
  const title = page.title || url;
  if (title !== reportedTitle) tell({ type: "title", title: (reportedTitle = title) });
}

async function markLinks() {
  const page = frame.contentDocument;
  if (!page?.head || markingUnderWay) return;
  let style = page.querySelector("#webkeep-marks");
  if (isMarking && !style) {
    style = page.head.appendChild(Object.assign(page.createElement("style"), { id: "webkeep-marks", textContent: MARKS }));
  }
  if (style) style.disabled = !isMarking;
  if (!isMarking) return;
  const unmarked = [...page.querySelectorAll("a[href]:not([data-webkeep]), area[href]:not([data-webkeep])")];
  const links = unmarked.filter((link) => /^https?:/.test(link.href)).slice(0, LINKS_AT_A_TIME);
  if (!links.length) return;
  markingUnderWay = true;
  try {
    const response = await fetch(`held?stamp=${JSON.parse(reported || "{}").stamp ?? ""}`, { method: "POST", body: links.map((link) => link.href).join("\n") });
    (await response.json()).forEach((isHeld, index) => (links[index].dataset.webkeep = isHeld ? "held" : "missing"));
  } finally {
    markingUnderWay = false;
  }
}

function showFormAnswer(action, time) {
  const blank = frame.contentDocument;
  const form = Object.assign(blank.createElement("form"), { method: "post", action });
  form.append(Object.assign(blank.createElement("input"), { type: "hidden", name: "webkeep-answer", value: time }));
  blank.documentElement.appendChild(form).submit();
}

new BroadcastChannel("served").onmessage = ({ data }) => {
  served.set(data.address.split("#")[0], data.capture);
  report();
};

addEventListener("message", ({ source, origin, data }) => {
  if (source !== parent || origin !== library) return;
  if (data.type === "hello" && isReady) tell({ type: "ready" });
  if (data.type === "show" && isReady) {
    isReady = false; // Once is enough.
    takesFocus = data.takesFocus;
    const address = `${prefix}${data.stamp}mp_/${data.url}`;
    if (data.answer) showFormAnswer(address, data.answer);
    else frame.contentWindow.location.replace(address);
  }
  if (data.type === "hash") frame.contentWindow.location.replace(frame.contentWindow.location.href.split("#")[0] + (data.hash || "#"));
  if (data.type === "mark") isMarking = data.isMarking;
});

addEventListener("leave", ({ detail }) => tell({ type: "leave", url: detail }));
// Keys must reach the archived page, or PageDown would do nothing until it has been clicked.
const passFocus = () => takesFocus && document.hasFocus() && document.activeElement !== frame && frame.focus();
addEventListener("focus", passFocus);
frame.addEventListener("load", report);
setInterval(() => {
  report(); // Scripts change the route and the title without any event that reaches us.
  passFocus();
  markLinks();
}, 150);

try {
  await navigator.serviceWorker.register("worker.js");
  await navigator.serviceWorker.ready;
  isReady = true;
  tell({ type: "ready" });
} catch (error) {
  tell({ type: "failed" });
  throw error;
}
