// Tells each frame of a review's page which copy of it to show.

for (const frame of /** @type {NodeListOf<HTMLIFrameElement>} */ (document.querySelectorAll("iframe[data-stamp]"))) {
  const sandbox = new URL(frame.src).origin;
  const { url, stamp } = frame.dataset;
  addEventListener("message", ({ source, origin, data }) => {
    if (source === frame.contentWindow && origin === sandbox && data.type === "ready") frame.contentWindow?.postMessage({ type: "show", url, stamp }, sandbox);
  });
  frame.contentWindow?.postMessage({ type: "hello" }, "*"); // In case it was ready before this script was.
}
