// Keyboard shortcuts, guards on forms, and live figures for a running crawl. Every page also works without this.

function moveFocus(step) {
  const rows = [...document.querySelectorAll("[data-row]")];
  rows[Math.max(rows.indexOf(document.activeElement) + step, 0)]?.focus();
}

const SHORTCUTS = {
  "/": () => document.querySelector("[type=search]").select(),
  j: () => moveFocus(1),
  k: () => moveFocus(-1),
  n: () => document.querySelector("[rel=next]")?.click(),
  p: () => document.querySelector("[rel=prev]")?.click(),
};

addEventListener("keydown", (event) => {
  if (event.target.matches("input, textarea, select")) {
    if (event.key === "Escape") event.target.blur();
  } else if (SHORTCUTS[event.key] && !(event.ctrlKey || event.metaKey || event.altKey)) {
    event.preventDefault();
    SHORTCUTS[event.key]();
  }
});

// A second click would send a form again before the first has been answered.
addEventListener("submit", (event) => {
  const { target: form, submitter } = event;
  const question = submitter?.dataset.confirm;
  if (form.ariaBusy || (question && !confirm(question))) event.preventDefault();
  else if (form.method === "post") form.ariaBusy = "true";
});
addEventListener("pageshow", () => document.querySelectorAll("[aria-busy]").forEach((form) => (form.ariaBusy = null)));

// A note that is typed and not yet sent outlasts a decision on another row.
const draftKey = (field) => `${location.pathname} ${field.dataset.draft}`;
function restoreDrafts() {
  for (const field of document.querySelectorAll("[data-draft]")) field.value ||= sessionStorage.getItem(draftKey(field)) ?? "";
}
addEventListener("input", ({ target }) => target.dataset.draft && sessionStorage.setItem(draftKey(target), target.value));
addEventListener("submit", ({ target }) => target.querySelectorAll("[data-draft]").forEach((field) => sessionStorage.removeItem(draftKey(field))));
restoreDrafts();

/** Changes only what differs, so that a button keeps its focus and a click under way is not lost. */
function update(shown, fresh) {
  if (shown.localName === "details" && fresh.localName === "details") fresh.open = shown.open;
  if (shown.ariaBusy || shown.isEqualNode(fresh)) return;
  const alike = shown.cloneNode().isEqualNode(fresh.cloneNode());
  if (!alike || shown.childNodes.length !== fresh.childNodes.length) return shown.replaceWith(fresh);
  const children = [...fresh.childNodes];
  [...shown.childNodes].forEach((child, index) => update(child, children[index]));
}

// The answer to a refused form is at an address that cannot be fetched again.
while (document.querySelector("[data-live]") && !document.querySelector(".problem")) {
  await new Promise((resolve) => setTimeout(resolve, 1000));
  const page = await fetch(location.href, { signal: AbortSignal.timeout(15000) })
    .then((response) => (response.ok ? response.text() : null))
    .catch(() => null);
  document.querySelector("#lost").hidden = page !== null;
  if (page !== null) update(document.querySelector("main"), new DOMParser().parseFromString(page, "text/html").querySelector("main"));
  restoreDrafts();
}
