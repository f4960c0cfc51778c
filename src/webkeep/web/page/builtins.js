// Built-ins that wombat's stand-ins get wrong, or that no archived page may have.

import { adjust } from "../../replay/page/hooks.js";
import { page } from "./base.js";

// Few browsers can block WebRTC, and Chromium does so by ending the tab. Pages get an error instead.
page.RTCPeerConnection = page.webkitRTCPeerConnection = function RTCPeerConnection() {
  throw new DOMException("An archived page cannot use WebRTC", "NotAllowedError");
};

/** @type {(name: string, traps: ProxyHandler<any>) => void} */
function standIn(name, traps) {
  if (!page[name]) return;
  page[name] = new Proxy(page[name], traps);
  Object.defineProperty(page[name].prototype, "constructor", { value: page[name] });
}

/** wombat shows scripts a stand-in for the window, which an event's options cannot take. React copies early clicks. */
function allowCopiedEvents() {
  for (const kind of ["UI", "Mouse", "Pointer", "Drag", "Touch", "Focus", "Keyboard", "Wheel", "Input", "Composition"]) {
    standIn(`${kind}Event`, {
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
  }
}

/** Called without `window.`, these have no `this`, and wombat would lose the listener. */
function allowBareListeners() {
  for (const name of /** @type {const} */ (["addEventListener", "removeEventListener"])) {
    const method = EventTarget.prototype[name];
    EventTarget.prototype[name] = function (...values) {
      Reflect.apply(method, this ?? self, values);
    };
  }
}

export function mendBuiltins() {
  allowCopiedEvents();
  allowBareListeners();
  // Its clock can have no subclass, and gives no text when it is called as a function.
  standIn("Date", {
    construct: (type, values, made) => Object.setPrototypeOf(new type(...values), made.prototype),
    apply: (type) => String(new type()),
  });
  // It ignores the options that come with a request.
  adjust(self, "fetch", (resource, options) => (resource instanceof Request && options ? [new Request(resource, options)] : [resource, options]));
}
