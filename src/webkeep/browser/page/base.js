// What our scripts share. They run in every frame before the page's own, which may replace any built-in.

export const { setTimeout, setInterval, clearTimeout, IntersectionObserver, MessageChannel, Promise } = self;
export const { stringify } = JSON;
export const listen = EventTarget.prototype.addEventListener;
/** What the tab puts into each frame. @type {{ __webkeepIsMain?: boolean, __webkeepNotesLookups?: boolean, __webkeepPassword?: (value: string) => void }} */
export const fromTab = /** @type {object} */ (self);
/** Whether this is the page itself. In replay, that is a frame. */
export const isMain = fromTab.__webkeepIsMain ?? self === top;

export const flags = {
  isFree: false, // While a flow plays, the page keeps its own time and goes where it likes.
  mayLeave: false, // A reader's click or search is to be followed.
  hasAsked: false, // The tab learns of a request only after a delay, in which no further timer may be hurried.
  hasMovedItself: false,
};

/** Puts a proxy in place of a built-in, if there is one. @type {(owner: any, name: string, traps: ProxyHandler<Function>) => void} */
export const intercept = (owner, name, traps) => void (owner[name] &&= new Proxy(owner[name], traps));
/**
 * Calls `watcher` with the receiver and the arguments before each call of a method.
 * @type {(owner: object, name: string, watcher: (receiver: any, ...values: any[]) => unknown) => void}
 */
export const watch = (owner, name, watcher) =>
  intercept(owner, name, {
    apply(method, receiver, values) {
      watcher(receiver, ...values);
      return Reflect.apply(method, receiver, values);
    },
  });

export const nextTask = () =>
  new Promise((resolve) => {
    const { port1, port2 } = new MessageChannel();
    port1.onmessage = () => resolve(port1.close());
    port2.postMessage(0);
  });

// Styles, lazy images and observers all wait for painting. A heavy page or a busy machine makes it late,
// and a document that is out of sight or still blocked may get none, so that one is hardly waited for.

const [LATE_PAINT, BRIEF_WAIT] = [2000, 50];
const observeIntersection = IntersectionObserver.prototype.observe;
let isPainted = isMain;

/** Waits until the page's intersection observers have run. Many read only one report, so we must not scroll on sooner. */
export async function nextPaint() {
  const isExpected = isPainted && document.readyState !== "loading";
  await new Promise((resolve) => {
    const giveUp = () => resolve((isPainted &&= !isExpected));
    const limit = setTimeout(giveUp, isExpected ? LATE_PAINT : BRIEF_WAIT);
    const observer = new IntersectionObserver(([{ isIntersecting }]) => {
      observer.disconnect();
      clearTimeout(limit);
      resolve((isPainted = isMain || isIntersecting));
    });
    observeIntersection.call(observer, document.documentElement ?? new Image());
  });
  await nextTask();
}
