// Keyboard shortcuts, and live figures for a running crawl. Every page also works without this.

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

/** Changes only what differs, so that a button keeps its focus and a click under way is not lost. */
function update(shown, fresh) {
  if (shown.isEqualNode(fresh)) return;
  const alike = shown.cloneNode().isEqualNode(fresh.cloneNode());
  if (!alike || shown.childNodes.length !== fresh.childNodes.length) return shown.replaceWith(fresh);
  const children = [...fresh.childNodes];
  [...shown.childNodes].forEach((child, index) => update(child, children[index]));
}

while (document.querySelector("[data-live]")) {
  await new Promise((resolve) => setTimeout(resolve, 1000));
  const response = await fetch(location.href).catch(() => null);
  if (response?.ok) {
    const fresh = new DOMParser().parseFromString(await response.text(), "text/html");
    update(document.querySelector("main"), fresh.querySelector("main"));
  }
}
