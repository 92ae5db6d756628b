/**
 * @typedef {[kind: string, content?: Packed[] | string | number | boolean | null, detail?: string]} Packed
 * @typedef {{name: string, keyPath: string | string[], unique: boolean, multiEntry: boolean}} Index
 * @typedef {{name: string, keyPath: string | string[] | null, autoIncrement: boolean, indexes: Index[], records: Packed[]}} Store
 * @typedef {{local: [string, string][], session: [string, string][], databases: {name: string, version: number, stores: Store[]}[]}} Saved
 */

/**
 * @template T
 * @param {IDBRequest<T>} request
 * @returns {Promise<T>}
 */
const answer = request => new Promise((resolve, reject) => {
  request.onsuccess = () => resolve(request.result);
  request.onerror = () => reject(request.error);
});

/** @type {(bytes: Uint8Array) => string} */
const base64Of = bytes => btoa(Array.from(bytes, byte => String.fromCharCode(byte)).join(''));

/**
 * Writes a stored value as JSON can hold it, and throws for one that it cannot.
 * @type {(value: unknown, depth?: number) => Promise<Packed>}
 */
async function pack(value, depth = 0) {
  const each = items => Promise.all([...items].map(item => pack(item, depth + 1)));
  if (depth > 50) throw new Error('too deep');
  if (value === undefined) return ['undefined'];
  if (typeof value === 'bigint' || typeof value === 'number') return [typeof value, String(value)];
  if (value === null || typeof value !== 'object') return ['plain', value];
  if (value instanceof Date) return ['date', value.getTime()];
  if (value instanceof ArrayBuffer) return ['buffer', base64Of(new Uint8Array(value))];
  if (ArrayBuffer.isView(value)) return ['view', base64Of(new Uint8Array(value.buffer, value.byteOffset, value.byteLength)), value.constructor.name];
  if (value instanceof Blob) return ['blob', base64Of(new Uint8Array(await value.arrayBuffer())), value.type];
  if (value instanceof Map) return ['map', await each(value)];
  if (value instanceof Set) return ['set', await each(value)];
  if (Array.isArray(value)) return ['array', await each(value)];
  if (Object.getPrototypeOf(value) === Object.prototype) return ['object', await each(Object.entries(value))];
  throw new Error('cannot be copied');
}

/** @type {(packed: Packed) => unknown} */
const unpack = ([kind, content, detail]) => ({
  undefined: () => undefined, bigint: () => BigInt(content), number: () => Number(content), plain: () => content,
  date: () => new Date(content), buffer: () => bytesOf(content).buffer, view: () => new globalThis[detail](bytesOf(content).buffer),
  blob: () => new Blob([bytesOf(content)], {type: detail}), map: () => new Map(content.map(unpack)), set: () => new Set(content.map(unpack)),
  array: () => content.map(unpack), object: () => Object.fromEntries(content.map(unpack)),
})[kind]();

/**
 * Object.entries would miss an item that is named like a method, such as "key".
 * @type {(storage: Storage) => [string, string][]}
 */
const itemsOf = storage => Array.from({length: storage.length}, (_, i) => [storage.key(i), storage.getItem(storage.key(i))]);

/** @returns {Promise<string>} a Saved as JSON, or "" if this origin has stored nothing */
async function saveStorage() {
  /** @type {Saved} */
  const saved = {local: itemsOf(localStorage), session: itemsOf(sessionStorage), databases: []};
  for (const {name, version} of (await indexedDB.databases?.()) ?? []) {
    const database = await answer(indexedDB.open(name));
    const stores = [];
    for (const storeName of database.objectStoreNames) {
      const store = database.transaction(storeName).objectStore(storeName);
      const indexes = [...store.indexNames].map(index => store.index(index)).map(({name, keyPath, unique, multiEntry}) => ({name, keyPath, unique, multiEntry}));
      const [keys, values] = await Promise.all([answer(store.getAllKeys()), answer(store.getAll())]);
      const packed = await Promise.allSettled(keys.map((key, i) => pack([key, values[i]])));
      stores.push({name: storeName, keyPath: store.keyPath, autoIncrement: store.autoIncrement, indexes, records: packed.flatMap(one => (one.value ? [one.value] : []))});
    }
    database.close();
    saved.databases.push({name, version, stores});
  }
  return Object.values(saved).some(list => list.length > 0) ? JSON.stringify(saved) : '';
}

/** @type {(json: string) => Promise<void>} */
async function restoreStorage(json) {
  /** @type {Saved} */
  const {local, session, databases} = JSON.parse(json);
  for (const [key, value] of local) localStorage.setItem(key, value);
  for (const [key, value] of session) sessionStorage.setItem(key, value);
  for (const {name, version, stores} of databases) {
    const opening = indexedDB.open(name, version);
    opening.onupgradeneeded = () => {
      for (const {name, keyPath, autoIncrement, indexes, records} of stores) {
        const store = opening.result.createObjectStore(name, {keyPath, autoIncrement});
        for (const index of indexes) store.createIndex(index.name, index.keyPath, index);
        for (const [key, value] of records.map(unpack)) store.put(value, keyPath === null ? key : undefined);
      }
    };
    (await answer(opening)).close();
  }
}
