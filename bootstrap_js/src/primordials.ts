// Built-ins, captured before any script can patch them.

const { bind, call } = Function.prototype;

/** Turns a method into a function that takes its receiver first. */
export const uncurry = bind.bind(call) as <T, A extends unknown[], R>(
  method: (this: T, ...args: A) => R,
) => (self: T, ...args: A) => R;

export const { exit } = Deno;
export const { apply } = Reflect;
export const { defineProperty, getOwnPropertyDescriptor, keys } = Object;
export const asyncIterator: typeof Symbol.asyncIterator = Symbol.asyncIterator;
export const iterator: typeof Symbol.iterator = Symbol.iterator;
export const { Error, Map, Promise, String, TypeError, Uint8Array } = globalThis;

export const mapGet: <K, V>(map: Map<K, V>, key: K) => V | undefined = uncurry(Map.prototype.get);
export const mapSet: <K, V>(map: Map<K, V>, key: K, value: V) => void = uncurry(Map.prototype.set);
export const mapDelete: <K, V>(map: Map<K, V>, key: K) => boolean = uncurry(Map.prototype.delete);
export const mapForEach: <K, V>(map: Map<K, V>, visit: (value: V, key: K) => void) => void = uncurry(
  Map.prototype.forEach,
);
export const promiseThen: <T>(promise: Promise<T>, done: (value: T) => void, fail: (error: unknown) => void) => void =
  uncurry(Promise.prototype.then);
export const stringSlice = uncurry(String.prototype.slice);
export const stringIndexOf = uncurry(String.prototype.indexOf);
export const stringIncludes = uncurry(String.prototype.includes);
export const bytesSet = uncurry(Uint8Array.prototype.set);
export const bytesCopyWithin = uncurry(Uint8Array.prototype.copyWithin);
export const bufferOf: (bytes: Uint8Array) => ArrayBuffer = uncurry(
  getOwnPropertyDescriptor(Object.getPrototypeOf(Uint8Array.prototype), "buffer")!.get!,
);

/** Milliseconds on the monotonic clock. */
export const now: () => number = performance.now.bind(performance);

/** One of Deno's globals, fetched on first use: several cost milliseconds to load. */
export function lazyGlobal<K extends keyof typeof globalThis>(name: K): () => (typeof globalThis)[K] {
  const global = globalThis;
  const { get, value } = getOwnPropertyDescriptor(global, name)!;
  let loaded = value;
  return () => loaded ??= apply(get!, global, []);
}
