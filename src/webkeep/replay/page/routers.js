// An app asks for a link's data in a form that depends on where the reader came from, so no copy holds them all.
// When data is missing just after the reader has moved, the page itself is loaded. After a search, ours is.

/**
 * @typedef {object} Copy
 * @property {() => string} here The page's address on its site.
 * @property {(url: string) => Promise<boolean>} hasPage
 * @property {(url: string, replaces: boolean) => void} load
 * @property {(words: string, replaces: boolean) => void} search
 */
/** @typedef {{ from: string, began: number, to?: string, words?: string, event?: Event, isOver?: boolean }} Move */
/** @typedef {{ url: string, body: string, time: number }} Miss */

const [MOVE_LASTS, LOOK_EVERY, MOST_MISSES] = [5000, 40, 200];
export const SEARCH_FIELD = /^(?:q|s|k|query|search\w*|keywords?|terms?)$/i;
const clock = performance.now.bind(performance);

/** @param {string} url */
export const withoutFragment = (url) => url.split("#")[0];

/** @param {HTMLAnchorElement} link */
const isOnTheWeb = ({ href }) => /^https?:/.test(href) && URL.canParse(href);

/** @param {EventTarget | null | undefined} field */
export function searchedWords(field) {
  if (!(field instanceof HTMLInputElement && ["search", "text"].includes(field.type))) return undefined;
  const names = `${field.type} ${field.id} ${field.className} ${field.placeholder} ${field.ariaLabel} ${field.form?.role}`;
  return SEARCH_FIELD.test(field.name) || /search|such|cherch|busca/i.test(`${field.name} ${names}`) ? field.value.trim() : undefined;
}

/** As a whole value, so that a counter which reports the page's address is not taken for the search. @type {(miss: Miss, words: string) => boolean} */
function asksFor({ url, body }, words) {
  const { pathname, searchParams } = new URL(url);
  const values = [...searchParams.values(), ...new URLSearchParams(body).values()].map((each) => each.trim());
  const quoted = [JSON.stringify(words), `=${encodeURIComponent(words)}`];
  return values.includes(words) || pathname.split("/").includes(encodeURIComponent(words)) || quoted.some((each) => body.includes(each));
}

/** How much of a link's address a request repeats, if it repeats all. @type {(request: string, link: string) => number} */
function shareOf(request, link) {
  const { pathname, search } = new URL(link);
  const parts = [pathname.replace(/\/$/, ""), ...search.slice(1).split("&")];
  return parts.every((each) => request.includes(each)) ? parts.join("").length : -1;
}

/**
 * Returns what to call with each request that the copy cannot answer. That says whether the page is being left.
 * @param {Copy} copy
 * @returns {(url: string, body: string) => Promise<boolean>}
 */
export function watchRouter(copy) {
  /** @type {Miss[]} */
  const misses = [];
  let [pointedAt, pointedTo] = [0, ""];
  /** @type {Move} */
  let move = { from: copy.here(), began: clock() };
  move.words = [...new URL(move.from).searchParams].find(([name]) => SEARCH_FIELD.test(name))?.[1].trim();

  /** @param {Move} own */
  const isUnderWay = (own) => own === move && !own.isOver && clock() < own.began + MOVE_LASTS;

  /** @param {Move} own */
  async function fallBack(own) {
    const { words, event } = own;
    const hasMoved = () => !event || withoutFragment(copy.here()) !== withoutFragment(own.from);
    if (!isUnderWay(own)) return false;
    if (words && misses.some((miss) => asksFor(miss, words))) {
      own.isOver = true;
      copy.search(words, hasMoved());
      return true;
    }
    const to = event?.defaultPrevented || !event ? own.to : undefined;
    const goal = to ?? (event && hasMoved() ? copy.here() : undefined);
    if (!goal) return setTimeout(() => fallBack(own), LOOK_EVERY), false; // Some routers change the address last.
    if (!(await copy.hasPage(goal)) || !isUnderWay(own)) return false;
    own.isOver = true;
    copy.load(goal, hasMoved());
    return true;
  }

  /** @param {Partial<Move>} more @param {boolean} hasMissed */
  function begin(more, hasMissed = false) {
    const own = (move = { from: copy.here(), began: clock(), ...more });
    if (hasMissed) setTimeout(() => fallBack(own), LOOK_EVERY);
  }

  /** @param {Event} event @param {string | undefined} words */
  const beginSearch = (event, words) => begin({ event, words }, Boolean(words && misses.some((miss) => asksFor(miss, words))));
  /** @param {Event} event */
  const linkIn = (event) => /** @type {HTMLAnchorElement | undefined} */ (event.composedPath().find((each) => each instanceof HTMLAnchorElement));

  /** @param {Event} event */
  function onClick(event) {
    const link = linkIn(event);
    if (!link || !isOnTheWeb(link) || link.getAttribute("href")?.startsWith("#")) return begin({ event });
    // The app may have asked ahead of the click, and have kept its failure.
    const path = new URL(link.href).pathname.replace(/\/$/, "");
    begin({ event, to: link.href }, misses.some((miss) => miss.time >= pointedAt || (path && miss.url.includes(path))));
  }

  /** @type {Record<string, (event: any) => void>} */
  const listeners = {
    click: onClick,
    change: (event) => searchedWords(event.target) || begin({ event }),
    keydown: (event) => beginSearch(event, event.key === "Enter" ? searchedWords(event.composedPath()[0]) : undefined),
    submit: (event) => beginSearch(event, [...(event.target.elements ?? [])].map(searchedWords).find(Boolean)),
    popstate: (event) => event.isTrusted && (move.to === copy.here() || begin({ to: copy.here() })),
    pointerover(event) {
      const link = linkIn(event);
      if (link) [pointedAt, pointedTo] = [clock(), isOnTheWeb(link) ? link.href : ""];
    },
    wheel: () => (move.isOver = true),
    beforeunload: () => (move.isOver = true),
  };
  for (const [type, listener] of Object.entries(listeners)) addEventListener(type, listener, { capture: true, passive: true });

  return (url, body) => {
    misses.push({ url, body, time: clock() });
    misses.splice(0, misses.length - MOST_MISSES);
    // An app may ask ahead for the link under the pointer, which says nothing of the page that the reader is on.
    const isAhead = pointedTo && pointedAt > move.began && shareOf(url, pointedTo) > shareOf(url, move.to ?? copy.here());
    return isAhead ? Promise.resolve(false) : fallBack(move);
  };
}
