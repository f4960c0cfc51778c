// What the page's scripts ask of the screen. If they ask, another reader may be shown other pictures.

import { intercept, watch } from "./base.js";
import { isOurs } from "./lookups.js";

/** @type {Set<"window" | "layout" | "scheme">} */
export const asksOfScreen = new Set();

/** @param {object} owner @param {string} name @param {"window" | "layout"} question */
function watchReading(owner, name, question) {
  const property = Object.getOwnPropertyDescriptor(owner, name);
  Object.defineProperty(owner, name, {
    ...property,
    get() {
      if (!isOurs) asksOfScreen.add(question);
      return property?.get?.call(this);
    },
  });
}

for (const name of ["innerWidth", "outerWidth"]) watchReading(self, name, "window");
for (const name of ["width", "availWidth"]) watchReading(Screen.prototype, name, "window");
watchReading(Element.prototype, "clientWidth", "layout");
watchReading(HTMLElement.prototype, "offsetWidth", "layout");
watch(Element.prototype, "getBoundingClientRect", () => isOurs || asksOfScreen.add("layout"));
intercept(self, "ResizeObserver", { construct: (...call) => (asksOfScreen.add("layout"), Reflect.construct(...call)) });
watch(self, "matchMedia", (_, query) => {
  if (/color-scheme/.test(query)) asksOfScreen.add("scheme");
  if (/width|orientation|aspect/.test(query)) asksOfScreen.add("window");
});
