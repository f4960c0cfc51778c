// What a site keeps in the browser besides cookies, read out as JSON and put back before its scripts run.

/** @typedef {{ name: string, keyPath: string | string[] | null, autoIncrement: boolean, indexes: any[], records: any[] }} Store */
/** @typedef {{ name: string, version: number, stores: Store[] }} Database */

const MOST_RECORDS = 1000; // A session is small. What is larger is a cache, which the site can fill again.

/** @type {<T>(request: IDBRequest<T>) => Promise<T>} */
const resultOf = (request) =>
  new Promise((resolve, reject) => {
    request.onsuccess = () => resolve(request.result);
    request.onerror = () => reject(request.error);
  });

/** Each object says of what type it is, since JSON has few. @type {(value: any) => any} */
function encoded(value) {
  if (value === undefined || typeof value === "bigint") return [typeof value, String(value)];
  if (value === null || typeof value !== "object") return value;
  if (value instanceof Date) return ["Date", value.getTime()];
  if (value instanceof ArrayBuffer) return ["ArrayBuffer", [...new Uint8Array(value)]];
  if (value instanceof Uint8Array) return ["Uint8Array", [...value]];
  if (Array.isArray(value) || value instanceof Set || value instanceof Map) return [value.constructor.name, [...value].map(encoded)];
  return ["Object", Object.fromEntries(Object.entries(value).map(([name, each]) => [name, encoded(each)]))];
}

/** @type {Record<string, (content: any) => unknown>} */
const DECODERS = {
  undefined: () => undefined,
  bigint: BigInt,
  Date: (time) => new Date(time),
  ArrayBuffer: (bytes) => new Uint8Array(bytes).buffer,
  Uint8Array: (bytes) => new Uint8Array(bytes),
  Array: (items) => items.map(decoded),
  Set: (items) => new Set(items.map(decoded)),
  Map: (items) => new Map(items.map(decoded)),
  Object: (members) => Object.fromEntries(Object.entries(members).map(([name, each]) => [name, decoded(each)])),
};
/** @type {(value: any) => any} */
const decoded = (value) => (Array.isArray(value) ? DECODERS[value[0]](value[1]) : value);

/** @type {(store: IDBObjectStore) => Promise<Store>} */
async function readStore(store) {
  const indexes = [...store.indexNames].map((name) => store.index(name)).map(({ name, keyPath, unique, multiEntry }) => ({ name, keyPath, unique, multiEntry }));
  const [keys, values] = await Promise.all([resultOf(store.getAllKeys(null, MOST_RECORDS + 1)), resultOf(store.getAll(null, MOST_RECORDS))]);
  const records = keys.length > MOST_RECORDS ? [] : keys.map((key, place) => [encoded(key), encoded(values[place])]);
  return { name: store.name, keyPath: store.keyPath, autoIncrement: store.autoIncrement, indexes, records };
}

/** @type {(name: string) => Promise<Database>} */
async function readDatabase(name) {
  const database = await resultOf(indexedDB.open(name));
  try {
    const stores = [...database.objectStoreNames].map((each) => readStore(database.transaction(each).objectStore(each)));
    return { name, version: database.version, stores: await Promise.all(stores) };
  } finally {
    database.close();
  }
}

export async function readStorage() {
  const databases = await Promise.all((await indexedDB.databases?.())?.map(({ name }) => readDatabase(String(name))) ?? []);
  return JSON.stringify({ origin: location.origin, local: { ...localStorage }, session: { ...sessionStorage }, databases });
}

/** What is there already stays. A page's own request for a database waits behind ours. */
export function restoreStorage({ local = {}, session = {}, databases = /** @type {Database[]} */ ([]) } = {}) {
  for (const [name, value] of Object.entries(local)) localStorage[name] ??= value;
  for (const [name, value] of Object.entries(session)) sessionStorage[name] ??= value;
  for (const { name, version, stores } of databases) {
    const request = indexedDB.open(name, version);
    request.onsuccess = () => request.result.close();
    request.onupgradeneeded = () => {
      for (const { name, keyPath, autoIncrement, indexes, records } of stores) {
        const store = request.result.createObjectStore(name, { keyPath, autoIncrement });
        for (const index of indexes) store.createIndex(index.name, index.keyPath, index);
        for (const [key, value] of records) store.put(decoded(value), keyPath === null ? decoded(key) : undefined);
      }
    };
  }
}
