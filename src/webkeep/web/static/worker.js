// The replay worker: wabac, which rewrites pages, fixed to our archive and confined to it.
// The server puts in front of this file CONFINEMENT, the headers that every response must carry, and MENDS.

// Archived scripts share this origin. They may not reconfigure the worker.
addEventListener("message", (event) => event.stopImmediatePropagation());

importScripts("wabac.js");

const PAGE_PATIENCE = 1500;
const replay = self.sw;
const served = new BroadcastChannel("served");
const plainFetch = self.fetch.bind(self);
const handleWithWabac = replay.handleFetch.bind(replay);

// A page may leave its cookies out, but the server still needs the reader's ticket.
const ASKING = { credentials: "same-origin", cache: "no-store" };
self.fetch = (resource, options) => plainFetch(resource, typeof resource === "string" ? { ...options, ...ASKING } : options);

replay.staticData.get(`${replay.staticPrefix}wombat.js`).content += `;(() => {\n${MENDS}})();`;

async function openArchive() {
  const archivePrefix = new URL("raw/", registration.scope).pathname;
  const config = { extraConfig: { isLive: false, archivePrefix, archiveMod: "id_", noPostToGet: true } };
  const store = await replay.collections._initStore("live", config);
  const { getFetchUrl, getResource } = store;

  store.getFetchUrl = (url, request, headers) => {
    headers.set("X-Webkeep-Destination", headers.has("X-Webkeep-Socket") ? "websocket" : request.destination || "empty");
    if (request.hash) headers.set("X-Webkeep-Route", request.hash.slice(0, 1000));
    headers.set("X-Webkeep-Url", url); // Proxies and servers tamper with a URL inside a path.
    return getFetchUrl.call(store, "-", request, headers);
  };
  store.getResource = async (request, prefix) => {
    const response = await getResource.call(store, request, prefix);
    response.setRange = () => false; // The server has cut the range already.
    return response;
  };
  return replay.collections._createCollection({ name: "c", store, config });
}

const archive = openArchive();
replay.collections.getColl = () => archive;

function announce(request, headers) {
  const [shown, captured] = headers.get("X-Webkeep-Capture")?.split(" ") ?? [];
  served.postMessage({ address: request.url, capture: shown ? { shown, captured } : null });
}

/** wabac leaves this header alone, so it would lead out of the archive. */
function refreshWithin(request, refresh) {
  const [, seconds, target] = refresh.match(/^\s*([\d.]*)\s*[;,]?\s*(?:url\s*=\s*)?["']?([^"']*)/i);
  const [, start, url] = request.url.match(/^(.*?\/w\/c\/\w*\/)(.*)/);
  return URL.canParse(target, url) ? `${seconds};url=${start}${new URL(target, url)}` : seconds;
}

/** A script may read any header of what it fetches. Those that describe the body must stay as we send it. */
function restoreArchived(headers) {
  for (const [name, value] of [...headers]) {
    const [, own] = name.match(/^x-archive-orig-(?!content-(?:length|encoding|type)$|transfer-encoding$|location$)(.+)/) ?? [];
    if (own && !(own === "content-range" && /^bytes/i.test(value))) headers.set(own, value);
  }
}

/** Lets the page take an answer's cookies, or act on a miss, before its scripts hear of either. */
async function tellThePage({ clientId, request }, headers, sent) {
  const isOptional = request.keepalive || [...request.headers].some((header) => /prefetch/i.test(header));
  const isNeeded = request.destination === "script" || (!request.destination && request.mode !== "no-cors");
  const isMissing = isNeeded && !isOptional && (headers.has("X-Webkeep-Missing") || headers.has("X-Webkeep-Stand-In"));
  const cookies = JSON.parse(decodeURIComponent(headers.get("X-Webkeep-Cookies") ?? "[]"));
  const client = (isMissing || cookies.length) && (await clients.get(clientId));
  const url = request.url.replace(/^.*?\/w\/c\/\w*\//, "").replace(/^\/\//, "https://");
  if (client?.type !== "window" || !URL.canParse(url)) return;
  const { port1, port2 } = new MessageChannel();
  client.postMessage({ url, body: (await sent?.text())?.slice(0, 10_000) ?? "", cookies, isMissing }, [port2]);
  await new Promise((resolve) => setTimeout((port1.onmessage = resolve), PAGE_PATIENCE));
}

replay.handleFetch = async (event) => {
  const { request } = event;
  const isOurs = ["shell", "held", "sockets"].some((path) => request.url.split("?")[0] === registration.scope + path);
  // In a tab of its own no frame would confine a page, so the server sends that to the library.
  if (isOurs || request.destination === "document") return plainFetch(request);
  if (request.url.startsWith(replay.apiPrefix)) return new Response(null, { status: 404 });

  const sent = request.method === "POST" && !request.destination ? request.clone() : undefined;
  const response = await handleWithWabac(event);
  if (!response.status) return response; // A redirect from the server, which is sealed.
  const headers = new Headers(response.headers);
  if (headers.has("X-Webkeep-Stamp")) return Response.redirect(request.url.replace(/(\/w\/c\/)\d*/, `$1${headers.get("X-Webkeep-Stamp")}`), 307);
  if (request.mode !== "navigate") await tellThePage(event, headers, sent);
  if (!request.destination) restoreArchived(headers);
  for (const [name, value] of Object.entries(CONFINEMENT)) headers.set(name, value);
  headers.delete("X-Content-Type-Options"); // Many sites mislabel their scripts, and browsers bear with it.
  if (request.mode === "navigate") {
    announce(request, headers);
    if (headers.has("X-Webkeep-Refresh")) headers.set("Refresh", refreshWithin(request, headers.get("X-Webkeep-Refresh")));
  }
  return new Response(response.body, { status: response.status, statusText: response.statusText, headers });
};
