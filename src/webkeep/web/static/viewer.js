// Keeps the banner and the address bar in step with the archived page.
// Messages come from where archived scripts run, so they may only say what to show here.

const frame = document.querySelector("iframe");
const banner = document.querySelector("#banner");
const trouble = document.querySelector("#trouble");
const sandbox = new URL(frame.src).origin;
const slowStart = setTimeout(() => (trouble.hidden = false), 8000);
const tell = (message) => frame.contentWindow.postMessage(message, message.type === "hello" ? "*" : sandbox);

let isMarking = sessionStorage.marking === "true";
let latest = 0;

function showMarking() {
  banner.querySelector("#mark").setAttribute("aria-pressed", isMarking);
  tell({ type: "mark", isMarking });
}

async function follow({ url, stamp, capture }) {
  const turn = ++latest;
  const query = new URLSearchParams({ url, stamp, route: new URL(url).hash, ...capture });
  const response = await fetch(`${document.body.dataset.root}/banner?${query}`);
  const html = await response.text();
  if (!response.ok || turn !== latest) return;
  banner.innerHTML = html;
  history.replaceState(null, "", banner.firstElementChild.dataset.address + new URL(url).hash);
  showMarking();
}

/** Any other scheme could start a program. */
function showOutsideLink(url) {
  const link = banner.querySelector("#outside a");
  link.textContent = url;
  if (/^(mailto|tel|sms):/i.test(url)) link.href = url;
  else link.removeAttribute("href");
  link.closest("#outside").hidden = false;
}

addEventListener("message", ({ source, origin, data }) => {
  if (source !== frame.contentWindow || origin !== sandbox) return;
  if (data.type === "ready") {
    clearTimeout(slowStart);
    trouble.hidden = true;
    const { url, stamp, answer } = banner.firstElementChild.dataset;
    tell({ type: "show", url: url + location.hash, stamp, answer, takesFocus: true });
    frame.focus();
  } else if (data.type === "at") {
    follow(data);
  } else if (data.type === "title") {
    document.title = `${data.title} · webkeep`;
  } else if (data.type === "leave") {
    showOutsideLink(String(data.url).slice(0, 2000));
  } else if (data.type === "failed") {
    trouble.hidden = false;
  }
});

addEventListener("hashchange", () => tell({ type: "hash", hash: location.hash }));

banner.addEventListener("click", ({ target }) => {
  if (target.closest("[data-keeps-route]")) target.closest("a").hash = location.hash;
  if (target.closest("#device")) {
    const { device, stamp, url } = banner.firstElementChild.dataset;
    document.cookie = `webkeep-device=${device === "phone" ? "desktop" : "phone"}; path=/; samesite=lax`;
    const query = new URLSearchParams({ url, stamp: stamp.slice(0, 14) });
    return location.replace(`${document.body.dataset.root}/switch?${query}${location.hash}`);
  }
  if (!target.closest("#mark")) return;
  sessionStorage.marking = isMarking = !isMarking;
  showMarking();
});

banner.addEventListener("submit", ({ submitter }) => {
  submitter.textContent = "Saving…";
  setTimeout(() => (submitter.disabled = true));
});

tell({ type: "hello" }); // In case the frame was ready before this script was.
