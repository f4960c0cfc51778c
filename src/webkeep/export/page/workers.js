// A worker starts with this script too, so that its own requests are led to the files.

import { here, led, locate } from "./addresses.js";
import { isOnDisk, OWN, readAtOnce, root, scope } from "./base.js";

/** @param {string} source */
const asAFile = (source) => URL.createObjectURL(new Blob([source], { type: "text/javascript" }));

/** @param {unknown} reference @param {WorkerOptions | string | undefined} options */
function starter(reference, options) {
  const given = String(reference);
  // A page may give up its blob as soon as the worker is made.
  const script = given.startsWith("blob:") ? asAFile(readAtOnce(given) ?? "") : led(given, "script");
  const about = { url: (locate(given)?.wanted ?? here()).href, root };
  const [preface, ...scripts] = [`self.__webkeepPage = ${JSON.stringify(about)};`, `${OWN}runtime.js`, script];
  if (typeof options !== "object" || options?.type !== "module") return asAFile(`${preface} importScripts(${JSON.stringify(scripts[0])}); __mirror.load(${JSON.stringify(script)});`);
  return asAFile([asAFile(preface), ...scripts].map((each) => `import ${JSON.stringify(each)};`).join(""));
}

export function leadWorkers() {
  for (const name of isOnDisk ? [] : ["Worker", "SharedWorker"]) {
    scope[name] &&= new Proxy(scope[name], { construct: (type, [url, options], made) => Reflect.construct(type, [starter(url, options), options], made) });
  }
}
