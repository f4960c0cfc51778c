// Which parts of a request change by themselves. The patterns come from `policy/volatile.py`.

import { mirror } from "./base.js";

export const volatile = Object.fromEntries(Object.entries(mirror.volatile).map(([name, source]) => [name, new RegExp(`^(?:${source})$`)]));

/** @type {(name: string, value: string, moments: number[]) => boolean} */
function isVolatile(name, value, moments) {
  name = name.toLowerCase().replaceAll("-", "_");
  if (volatile.tracker.test(name) || (volatile.buster.test(name) && volatile.token.test(value))) return true;
  if (volatile.callback.test(name) && volatile.generated.test(value)) return true;
  const time = value.match(volatile.time);
  if (time?.[2] && volatile.clock.test(name)) return true;
  const isChance = time ? moments.some((moment) => Math.abs(Number(time[1]) - moment) < 600) : volatile.fraction.test(value);
  return isChance && !volatile.meaningful.test(name);
}

/** @type {(query: string, moments: number[]) => [string, string][]} */
export const stablePairs = (query, moments) =>
  [...new URLSearchParams(query)].filter(([name, value]) => !(value ? isVolatile(name, value, moments) : isVolatile("", name, moments)));

/** @type {(query: string, moments: number[]) => string} */
export const stableQuery = (query, moments) => JSON.stringify(stablePairs(query, moments));

/** @type {(body: string, moments: number[]) => string} */
export function stableBody(body, moments) {
  /** @type {(name: string, value: any) => unknown} */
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
