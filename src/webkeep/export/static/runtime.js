// Part of a mirror made by webkeep. It leads the requests that a page's scripts make to the mirror's files.
// MIRROR, which the export puts in front of this, lists the files that are not where their old address says.

const page = JSON.parse(document.currentScript.dataset.page);
const root = new URL("..", document.currentScript.src).href;
const site = new URL(page.url);
if (location.protocol !== "file:" && site.pathname.endsWith("/") && location.pathname.endsWith("/index.html")) {
  history.replaceState(null, "", `./${location.search}${location.hash}`); // Its scripts may build on its path.
}
const file = new URL(location.href.split(/[?#]/)[0]);
const NOTHING = `${root}_webkeep/missing`;
const rules = Object.fromEntries(Object.entries(MIRROR.volatile).map(([name, source]) => [name, new RegExp(`^(?:${source})$`)]));
const { open } = XMLHttpRequest.prototype;
const { setAttribute } = Element.prototype;
const parts = new Map();

// Which parts of a request change by themselves. These are the rules of webkeep's replay.

function isVolatile(name, value, moments) {
  name = name.toLowerCase().replaceAll("-", "_");
  if (rules.tracker.test(name) || (rules.buster.test(name) && rules.token.test(value))) return true;
  if (rules.callback.test(name) && rules.generated.test(value)) return true;
  const time = value.match(rules.time);
  if (time?.[2] && rules.clock.test(name)) return true;
  const isChance = time ? moments.some((moment) => Math.abs(time[1] - moment) < 600) : rules.fraction.test(value);
  return isChance && !rules.meaningful.test(name);
}

function stableQuery(query, moments) {
  const pairs = [...new URLSearchParams(query)];
  return JSON.stringify(pairs.filter(([name, value]) => !(value ? isVolatile(name, value, moments) : isVolatile("", name, moments))));
}

function stableBody(body, moments) {
  const tidy = (_, value) =>
    value?.constructor === Object
      ? Object.fromEntries(Object.entries(value).filter(([name, each]) => !isVolatile(name, `${each}`, moments)).sort())
      : value;
  try {
    return JSON.stringify(JSON.parse(body, tidy));
  } catch {
    return body.startsWith("--") ? body.replaceAll(body.split("\r\n")[0], "") : stableQuery(body, moments);
  }
}

// From an address to a file.

function entriesAt(address) {
  if (MIRROR.moved) return MIRROR.moved[address] ?? [];
  let [low, high] = [1, 0]; // Adler-32.
  for (const letter of address) high = (high + (low = (low + letter.charCodeAt()) % 65521)) % 65521;
  const part = (high * 65536 + low) % MIRROR.parts;
  if (!parts.has(part) && file.protocol !== "file:") {
    const request = new XMLHttpRequest();
    open.call(request, "GET", `${root}_webkeep/moved/${part}.json`, false);
    request.send();
    parts.set(part, JSON.parse(request.responseText));
  }
  return parts.get(part)?.[address] ?? [];
}

function withSession(url) {
  for (const [place, value] of MIRROR.sessionIds[url.host] ?? []) {
    const name = place.replaceAll(".", "\\.");
    const form = place[0] === "/" ? `^((?:[^/]*/){${+place.slice(1) + 2}})[^/?]*\\d[^/?]*` : `([?&;]${name}=)[^/?&;#]*`;
    url = new URL(url.href.replace(new RegExp(form), (_, start) => start + value));
  }
  return url;
}

/** The variants that were asked for with no header that the request lacks, those most like it first. */
function variantsFor(headers, entries) {
  const likeness = (entry) => Object.entries(entry.headers).reduce((sum, [name, value]) => sum + (headers.get(name) === value ? 2 : 0) - 1, 0);
  const offered = entries.filter((each) => each.headers && Object.keys(each.headers).every((name) => headers.has(name)));
  return offered.filter((each) => likeness(each) >= 0).sort((one, other) => likeness(other) - likeness(one));
}

function listedFile(url, body, headers) {
  const now = Date.now() / 1000;
  const listed = entriesAt(url.host + url.pathname).filter((each) => (body === undefined) === (each.body === undefined));
  const entries = [...variantsFor(headers, listed), ...listed.filter((each) => !each.headers)];
  const isSame = (each) =>
    stableQuery(each.query, [each.time]) === stableQuery(url.search, [now, each.time]) &&
    (body === undefined || stableBody(each.body, [each.time]) === stableBody(body, [now]));
  const entry = entries.find((each) => body === undefined && each.query === url.search.slice(1)) ?? entries.find(isSame);
  if (!entry) return entries.filter((each) => each.ignoresQuery).map((each) => root + each.path + url.search)[0];
  for (const [name, then] of new URLSearchParams(entry.query)) {
    const callback = url.searchParams.get(name); // The file calls the function that was named at capture.
    if (rules.callback.test(name) && callback !== then) self[then] = (...values) => self[callback](...values);
  }
  return root + entry.path;
}

/** The addresses on the site that a reference may mean, the likeliest first. */
function meanings(reference) {
  const url = new URL(reference, document.baseURI);
  if (!/^\s*(?:[a-z][\w+.-]*:|\/\/)/i.test(reference)) return [new URL(reference, reference[0] === "?" ? page.url : page.base)];
  if (url.protocol !== file.protocol || url.host !== file.host) return [/^\s*\/\//.test(reference) ? new URL(reference, site) : url];
  const address = url.href.split(/[?#]/)[0];
  const rest = url.search + url.hash;
  const folder = new URL(".", file).href;
  const host = Object.keys(MIRROR.roots).findLast((each) => address.startsWith(root + MIRROR.roots[each]));
  return [
    address === file.href && new URL(site.pathname + rest, site),
    address.startsWith(folder) && new URL(`./${address.slice(folder.length)}${rest}`, page.base),
    host && new URL(`${site.protocol}//${host}/${address.slice((root + MIRROR.roots[host]).length)}${rest}`),
    new URL(url.pathname + rest, site),
  ].filter(Boolean);
}

/** Whether a path was built from where the mirror lies, and not from where the site did. */
function isFromLocation(reference) {
  const [top, folder] = [new URL(root).pathname, new URL(".", file).pathname];
  return top !== "/" && !page.isRouted && reference.startsWith(site.pathname.startsWith(top) ? folder : top);
}

/** `missing` is where to go for what the mirror plainly lacks. */
function locate(reference, { body, headers = new Headers(), missing = NOTHING } = {}) {
  reference = `${reference}`;
  if (!/^\s*[^\s#]/.test(reference) || /^\s*(?!https?:|file:)[a-z][\w+.-]*:/i.test(reference) || !URL.canParse(reference, page.base)) return reference;
  if (reference.startsWith("././")) {
    const { href } = new URL(reference, file);
    const path = href.split(/[?#]/)[0].slice((root + MIRROR.roots[site.host]).length);
    const [variant] = [...headers].length ? variantsFor(headers, entriesAt(`${site.host}/${path}`)) : [];
    return variant ? root + variant.path : href;
  }
  if (isFromLocation(reference)) reference = new URL(reference, file).href;
  const urls = meanings(reference).map(withSession);
  for (const url of urls) {
    const found = listedFile(url, body, headers);
    if (found) return found + url.hash;
  }
  const [url] = urls;
  const isPlain = body === undefined && stableQuery(url.search, [Date.now() / 1000]) === "[]";
  const own = new URL(reference, document.baseURI).href;
  if (own.startsWith(`${root}_webkeep/`) || (isPlain && /^[a-z]+:/.test(reference) && own.startsWith(root) && !page.isRouted)) return own;
  const last = urls.at(-1);
  if (!(last.host in MIRROR.roots)) return MIRROR.isSealed ? `${missing}#${last}` : last.href;
  const path = (/^[a-z]+:/.test(reference) && own.startsWith(root) ? own.slice(root.length).split(/[?#]/)[0] : MIRROR.roots[last.host] + last.pathname.slice(1));
  return isPlain ? root + path.replace(/(^|\/)$/, "$1index.html") + last.hash : `${missing}#${last}`;
}

const locateAll = (srcset) => `${srcset}`.replace(/(^\s*|,\s+|\d[wx],)(\S*[^\s,])/g, (_, before, url) => before + locate(url));
const inStyles = (text) => `${text}`.replace(/url\(\s*(["']|&quot;)?(.*?)\1\s*\)/g, (_, quote = "", url) => `url(${quote}${locate(url)}${quote})`);

function forAttribute(element, name, value) {
  if (name === "srcset") return locateAll(value);
  if (name === "style") return inStyles(value);
  const isPart = ["src", "poster"].includes(name) || (name === "data" && element === "object");
  if (!isPart && !(/^(xlink:)?href$/.test(name) && ["link", "use", "image"].includes(element))) return value;
  return locate(value, element === "iframe" ? { missing: `${NOTHING}.html` } : {});
}

function inMarkup(markup) {
  if (typeof markup !== "string") return markup;
  return markup.replace(/<([a-z]+)\s(?:[^>"']|"[^"]*"|'[^']*')*>/gi, (tag, element) =>
    tag.replace(/(\s([\w:-]+)\s*=\s*)(?:"([^"]*)"|'([^']*)'|([^\s>]+))/g, (whole, start, name, ...values) => {
      const given = values.slice(0, 3).join("").replaceAll("&amp;", "&");
      const value = forAttribute(element.toLowerCase(), name.toLowerCase(), given);
      return value === given ? whole : `${start}"${value.replaceAll('"', "&quot;")}"`;
    }),
  );
}

// The ways in which scripts ask for things.

function wrapSetter(type, name, change) {
  const property = Object.getOwnPropertyDescriptor(type.prototype, name);
  if (!property?.set) return;
  Object.defineProperty(type.prototype, name, {
    ...property,
    set(value) {
      property.set.call(this, change(value, this));
    },
  });
}

function wrapMethod(owner, name, change) {
  const original = owner?.[name];
  if (!original) return;
  owner[name] = function (...values) {
    return original.apply(this, change(values, this));
  };
}

for (const type of ["Image", "Script", "Link", "Source", "Media", "Video", "IFrame", "Track", "Embed", "Object", "Input"]) {
  for (const name of ["src", "srcset", "href", "poster", "data"]) {
    wrapSetter(self[`HTML${type}Element`], name, (value, element) => forAttribute(element.localName, name, value));
  }
}
for (const type of [HTMLScriptElement, HTMLLinkElement]) wrapSetter(type, "integrity", () => "");
for (const type of [Element, ShadowRoot]) wrapSetter(type, "innerHTML", (value, node) => (node.localName === "style" ? inStyles : inMarkup)(value));
wrapSetter(Element, "outerHTML", inMarkup);
wrapMethod(Element.prototype, "setAttribute", ([name, value], element) => [name, forAttribute(element.localName, `${name}`.toLowerCase(), value)]);
wrapMethod(Element.prototype, "insertAdjacentHTML", ([place, markup]) => [place, inMarkup(markup)]);
wrapMethod(Document.prototype, "write", (pieces) => [inMarkup(pieces.join(""))]);
wrapMethod(CSSStyleSheet.prototype, "insertRule", ([rule, ...rest]) => [inStyles(rule), ...rest]);
wrapMethod(self, "open", ([url, ...rest]) => [url && locate(url, { missing: `${NOTHING}.html` }), ...rest]);
for (const name of ["Worker", "SharedWorker", "EventSource", "Audio"]) {
  if (self[name]) self[name] = new Proxy(self[name], { construct: (type, [url, ...rest], made) => Reflect.construct(type, url ? [locate(url), ...rest] : [], made) });
}
navigator.sendBeacon = () => true;
if (navigator.serviceWorker) navigator.serviceWorker.register = () => new Promise(() => {});

const plainFetch = self.fetch;
self.fetch = async (resource, options) => {
  const reference = resource instanceof Request ? resource.url : `${resource}`;
  const request = new Request(resource, options);
  const body = request.method === "POST" ? await request.clone().text() : undefined;
  if (!["GET", "HEAD", "POST"].includes(request.method)) return plainFetch(NOTHING);
  const url = locate(reference, { body, headers: request.headers });
  if (!url.startsWith(root)) return plainFetch(request);
  const range = request.headers.get("range");
  return plainFetch(url, { signal: request.signal, headers: range ? { range } : {} });
};

const opened = new WeakMap(); // Which file is meant is known only once the headers and the body are.
wrapMethod(XMLHttpRequest.prototype, "open", ([method, url, ...rest], request) => {
  const isGet = /^(get|head)$/i.test(method);
  opened.set(request, { method, url, rest, headers: new Headers() });
  return [isGet ? method : "GET", isGet ? locate(url) : NOTHING, ...rest];
});
wrapMethod(XMLHttpRequest.prototype, "setRequestHeader", ([name, value], request) => (opened.get(request)?.headers.append(name, value), [name, value]));
wrapMethod(XMLHttpRequest.prototype, "send", ([body], request) => {
  const { method, url, rest, headers } = opened.get(request) ?? {};
  if (/^post$/i.test(method)) open.call(request, "GET", locate(url, { body: `${body ?? ""}` }), ...rest);
  else if (/^get$/i.test(method) && locate(url, { headers }) !== locate(url)) open.call(request, "GET", locate(url, { headers }), ...rest);
  return [];
});

// Going to other pages.

let heading = null;

function go(reference, event) {
  const url = locate(reference, { missing: `${NOTHING}.html` });
  if (url === new URL(reference, document.baseURI).href || url === heading) return;
  event.preventDefault();
  setTimeout(() => location.assign((heading = url)));
}

const isHere = (url) => url.split("#")[0] === location.href.split("#")[0];
self.navigation?.addEventListener("navigate", (event) => {
  const { url, sameDocument } = event.destination;
  const isOwn = sameDocument || isHere(url) || url === heading || event.navigationType === "traverse";
  if (event.cancelable && !isOwn) go(url, event);
});
addEventListener("click", (event) => {
  const link = event.composedPath().find((each) => each.matches?.("a[href]"));
  const reference = link?.getAttribute("href");
  if (!link || event.defaultPrevented) return;
  if (reference[0] === "#" && page.isRouted) return event.preventDefault(), (location.hash = reference);
  const url = locate(reference, { missing: `${NOTHING}.html` });
  if (url !== link.href && reference[0] !== "#") setAttribute.call(link, "href", url);
  heading = link.href;
});
addEventListener("submit", (event) => {
  const action = event.target.dataset.webkeepAction;
  heading = null;
  if (action && !event.defaultPrevented) go(`${action}?${new URLSearchParams(new FormData(event.target, event.submitter))}`, event);
});
const { submit } = HTMLFormElement.prototype;
HTMLFormElement.prototype.submit = function () {
  const action = this.dataset.webkeepAction;
  if (!action) return submit.call(this);
  go(`${action}?${new URLSearchParams(new FormData(this))}`, new Event("submit"));
};

// What the page's scripts see of where they are.

function onThisOrigin(reference) {
  const url = new URL(reference, location);
  return url.host === site.host && url.host !== file.host ? (page.isRouted ? url.pathname : "") + url.search + url.hash : reference;
}

if (file.protocol !== "file:") {
  if (page.isRouted) {
    document.head.append(Object.assign(document.createElement("base"), { href: file }));
    history.replaceState(history.state, "", location.origin + site.pathname + (location.search || site.search) + location.hash);
  } else if (site.search && !location.search) {
    history.replaceState(history.state, "", site.search + location.hash);
  }
  for (const name of ["pushState", "replaceState"]) {
    wrapMethod(history, name, ([state, title, url]) => [state, title, url == null ? url : new URL(onThisOrigin(url), location)]);
  }
}

new MutationObserver((changes) => {
  for (const { target, type, addedNodes } of changes) {
    const style = type === "attributes" ? target.getAttribute("style") : null;
    if (style?.includes("url(") && inStyles(style) !== style) setAttribute.call(target, "style", inStyles(style));
    for (const node of page.isRouted ? addedNodes : []) {
      if (node.dataset?.webkeepHref) setAttribute.call(node, "href", node.dataset.webkeepHref);
    }
  }
}).observe(document, { subtree: true, childList: page.isRouted, attributeFilter: ["style"] });

// A computed import() can be led elsewhere by nothing but an import map.
const imports = {};
for (const [host, folder] of Object.entries(MIRROR.roots)) imports[`http://${host}/`] = imports[`https://${host}/`] = root + folder;
for (const [address, entries] of Object.entries(MIRROR.moved ?? {})) {
  for (const { path, query } of entries.filter((each) => /\.m?js$/.test(each.path))) {
    const [, host, rest] = address.match(/([^/]*)\/(.*)/);
    for (const start of [`http://${host}/`, `https://${host}/`, root + MIRROR.roots[host]]) imports[start + rest + (query && `?${query}`)] = root + path;
  }
}
if (file.protocol !== "file:") Object.assign(imports, { [`${file.origin}/`]: root + MIRROR.roots[site.host], [root]: root });
if (!page.hasImportMap) document.head.append(Object.assign(document.createElement("script"), { type: "importmap", textContent: JSON.stringify({ imports }) }));
