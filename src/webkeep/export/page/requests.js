// What scripts ask for with fetch, XMLHttpRequest and their like, in pages and in workers.

import { adjust, adjustGetter } from "../../replay/page/hooks.js";
import { baseUrl, led, locate } from "./addresses.js";
import { helpers, isWorker, OWN, plainFetch, plainOpen, plainSend, scope } from "./base.js";
import { setCookies } from "./cookies.js";
import { asFetched, inStyles } from "./markup.js";

/** @typedef {{ method: string, url: string, headers: Headers, body?: string, isOptional?: boolean }} Asked */

const LEAVING_PATIENCE = 1500;
/** @type {import("./base.js").Entry} */
const NOT_FOUND = { status: 404, text: "Not in the mirror.", headers: [["content-type", "text/plain"]] };

/** @param {Asked} asked */
function placeOf({ method, url, headers, body }) {
  const place = locate(url, { headers, body: method === "POST" ? (body ?? "") : undefined, mayBeAPicture: true });
  return place && !place.isElsewhere && !["GET", "HEAD", "POST"].includes(method) ? { wanted: place.wanted } : place;
}

/** Tells a check of it, and waits while the page is being left for one that has the data. @param {Asked} asked */
export async function noteMiss(asked, destination = "empty") {
  const { method, url, headers, body = "", isOptional } = asked;
  scope.__webkeepOnMiss?.({ method, url, headers: [...headers], body, destination });
  if (isWorker) await plainFetch(`${OWN}missing?data=${encodeURIComponent(url)}`).catch(() => {});
  const isNeeded = !isOptional && ![...headers].some((header) => /prefetch/i.test(String(header)));
  if (isNeeded && (await helpers.onMiss?.(url, body))) await new Promise((resolve) => setTimeout(resolve, LEAVING_PATIENCE));
}

/** @type {(response: Response, url: string, redirected: boolean) => Response} */
function withAddress(response, url, redirected) {
  const clone = () => withAddress(Response.prototype.clone.call(response), url, redirected);
  return Object.defineProperties(response, { url: { value: url }, redirected: { value: redirected }, type: { value: "basic" }, clone: { value: clone } });
}

/** @param {unknown} reference */
const absolute = (reference) => (URL.canParse(String(reference), baseUrl()) ? new URL(String(reference), baseUrl()).href : String(reference));

function leadFetch() {
  const PlainRequest = Request;
  scope.Request = new Proxy(Request, {
    construct: (type, [resource, ...rest], made) => Reflect.construct(type, [resource instanceof PlainRequest ? resource : absolute(resource), ...rest], made),
  });
  self.fetch = async (resource, options) => {
    const request = new Request(resource, options);
    const { method, headers, signal } = request;
    const body = method === "POST" ? await request.clone().text() : undefined;
    const asked = { method, url: request.url, headers, body, isOptional: request.keepalive || request.mode === "no-cors" };
    const place = placeOf(asked);
    if (!place || place.isElsewhere) return plainFetch(request);
    if (!place.entry) await noteMiss({ ...asked, url: place.wanted.href });
    const { entry = NOT_FOUND, file, wanted } = place;
    const range = headers.get("range")?.match(/^bytes=.*/)?.[0];
    let response = file ? await plainFetch(file, { signal, headers: range ? { range } : {} }) : new Response(entry.text);
    setCookies(entry.cookies ?? []);
    if (response.status === 200) {
      const status = entry.status ?? 200;
      const content = file && entry.kind === "page" ? asFetched(await response.text(), file) : response.body;
      response = new Response([204, 205].includes(status) || method === "HEAD" ? null : content, { status, headers: entry.headers ?? response.headers });
    }
    return withAddress(response, entry.redirectsTo ?? wanted.href.split("#")[0], Boolean(entry.redirectsTo));
  };
}

/** Which file is meant is known only once the headers and the body are. */
function leadXhr() {
  /** @type {WeakMap<XMLHttpRequest, Asked & { isAsync: boolean, place?: import("./addresses.js").Place, entry?: import("./base.js").Entry, text?: string }>} */
  const states = new WeakMap();
  const { prototype } = XMLHttpRequest;
  const { setRequestHeader, abort, getResponseHeader, getAllResponseHeaders, overrideMimeType } = prototype;
  const typed = new WeakSet();

  prototype.open = function (/** @type {string} */ method, /** @type {string | URL} */ url, /** @type {any[]} */ ...rest) {
    states.set(this, { method: method.toUpperCase(), url: absolute(url), headers: new Headers(), isAsync: !rest.length || Boolean(rest[0]) });
    Reflect.apply(plainOpen, this, [method, absolute(url), ...rest]);
  };
  prototype.setRequestHeader = function (name, value) {
    setRequestHeader.call(this, name, value);
    states.get(this)?.headers.append(name, value);
  };
  prototype.overrideMimeType = function (type) {
    overrideMimeType.call(this, type);
    typed.add(this);
  };
  prototype.abort = function () {
    states.delete(this);
    abort.call(this);
  };
  prototype.send = function (body) {
    const state = states.get(this);
    if (!state) return plainSend.call(this, body);
    const send = () => {
      const { entry = NOT_FOUND, file } = state.place ?? {};
      const range = state.headers.get("range")?.match(/^bytes=.*/)?.[0];
      if (states.get(this) !== state) return;
      state.entry = entry;
      setCookies(entry.cookies ?? []);
      plainOpen.call(this, "GET", file ?? `data:,${encodeURIComponent(entry.text ?? "")}`, state.isAsync);
      const type = new Headers(entry.headers).get("content-type");
      if (type && !typed.has(this)) overrideMimeType.call(this, type);
      if (range) setRequestHeader.call(this, "range", range);
      plainSend.call(this);
    };
    /** @param {string} text */
    const answer = (text) => {
      const place = (state.place = placeOf(Object.assign(state, { body: text })));
      if (!place || place.isElsewhere) return plainSend.call(this, body);
      const missing = place.entry ? undefined : noteMiss({ ...state, url: place.wanted.href });
      return missing && state.isAsync ? void missing.then(send) : send();
    };
    if (state.isAsync && body instanceof Object) new Response(/** @type {BodyInit} */ (body)).text().then(answer);
    else answer(String(body ?? ""));
  };

  /** @param {XMLHttpRequest} request */
  const headersOf = (request) => (request.readyState >= 2 && request.status !== 206 ? states.get(request)?.entry?.headers : undefined);
  prototype.getResponseHeader = function (name) {
    return headersOf(this) ? new Headers(headersOf(this)).get(name) : getResponseHeader.call(this, name);
  };
  prototype.getAllResponseHeaders = function () {
    return headersOf(this)?.map(([name, value]) => `${name}: ${value}\r\n`).join("") ?? getAllResponseHeaders.call(this);
  };
  adjustGetter(prototype, "status", (status, request) => (status === 200 && states.get(request)?.entry?.status) || status);
  adjustGetter(prototype, "responseURL", (real, request) => {
    const { entry, place } = states.get(request) ?? {};
    return real && entry ? (entry.redirectsTo ?? place?.wanted.href.split("#")[0]) : real;
  });
  for (const name of ["response", "responseText"]) {
    adjustGetter(prototype, name, (real, request) => {
      const state = states.get(request);
      const file = typeof real === "string" && request.readyState === 4 && state?.entry?.kind === "page" && state.place?.file;
      return file ? (state.text ??= asFetched(real, file)) : real;
    });
  }
}

export function leadRequests() {
  leadFetch();
  leadXhr();
  adjust(scope, "importScripts", (...urls) => urls.map((url) => led(url, "script")));
  adjust(scope.Worklet?.prototype, "addModule", (url, ...rest) => [led(url, "script"), ...rest]);
  scope.EventSource &&= new Proxy(EventSource, { construct: (type, [url, ...rest], made) => Reflect.construct(type, [led(url), ...rest], made) });
  scope.FontFace &&= new Proxy(FontFace, {
    construct: (type, [family, source, ...rest], made) => Reflect.construct(type, [family, typeof source === "string" ? inStyles(source) : source, ...rest], made),
  });
}
