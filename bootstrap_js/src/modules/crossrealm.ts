// Deno's APIs live in the main realm, so what they return or throw is no instance of a context's own classes.
// This hides the difference where scripts meet it.

import { denoGlobals, replaceable, valueOf } from "./globals.ts";
import {
  apply,
  define,
  defineProperty,
  getPrototypeOf,
  isObject,
  isView,
  keys,
  setPrototypeOf,
  type Table,
} from "./intrinsics.ts";

const { hasInstance, metadata } = Symbol;
const ordinaryHasInstance = Function.prototype[Symbol.hasInstance];
const { EventTarget, structuredClone } = globalThis;

const sharedClasses = (
  "Object Function Array Promise Date RegExp Map Set ArrayBuffer SharedArrayBuffer DataView Uint8Array " +
  "Uint8ClampedArray Int8Array Uint16Array Int16Array Uint32Array Int32Array Float32Array Float64Array " +
  "BigInt64Array BigUint64Array Error AggregateError RangeError SyntaxError TypeError URIError"
).split(" ");

type Global = typeof globalThis & Table<{ prototype: object }>;

/** Prepares a fresh context, before its script runs. */
export function bridge(global: Global): void {
  const prototypes = new global.Map<object, object>();
  for (let i = 0; i < sharedClasses.length; i++) {
    const own = global[sharedClasses[i]];
    const main = denoGlobals[sharedClasses[i]].value;
    prototypes.set(main.prototype, own.prototype);
    widenInstanceOf(own, main);
  }

  const adopt = adopter(global, prototypes.get.bind(prototypes));
  define(global, "structuredClone", (value: unknown, options?: StructuredSerializeOptions) => {
    return adopt(structuredClone(value, options));
  });
  let encoder: unknown;
  defineProperty(global, "TextEncoder", replaceable("TextEncoder", () => encoder ??= textEncoderFor(adopt)));

  define(global.Symbol, "metadata", metadata);
  const events = new EventTarget();
  for (const name in { __proto__: null, addEventListener: 0, removeEventListener: 0, dispatchEvent: 0 }) {
    define(global, name, (...args: unknown[]) => apply(events[name as keyof EventTarget], events, args));
  }
}

function widenInstanceOf(type: object, main: object): void {
  // Subclasses inherit this method, and must not accept what their base class does.
  define(type, hasInstance, function (this: unknown, value: unknown) {
    return apply(ordinaryHasInstance, this, [value]) || (this === type && apply(ordinaryHasInstance, main, [value]));
  });
}

type Adopt = <T>(value: T) => T;

/** Moves freshly made data into a context, so that `constructor`, deep equality and polyfills work on it. */
function adopter(global: Global, ownPrototypeOf: (main: object) => object | undefined): Adopt {
  const { Map: { prototype: maps }, Set: { prototype: sets } } = global;
  const adoptEntry = (value: unknown, key: unknown) => void (adopt(value), adopt(key));
  const adopt: Adopt = (value) => {
    // What has been adopted has no main prototype any more, which ends cycles.
    const prototype = isObject(value) && ownPrototypeOf(getPrototypeOf(value)!);
    if (!prototype) return value;
    setPrototypeOf(value, prototype);
    if (isView(value)) return value;
    if (prototype === maps || prototype === sets) (value as unknown as Map<unknown, unknown>).forEach(adoptEntry);
    const names = keys(value as object);
    for (let i = 0; i < names.length; i++) adopt((value as Table<unknown>)[names[i]]);
    return value;
  };
  return adopt;
}

function textEncoderFor(adopt: Adopt) {
  return class TextEncoder extends (valueOf(denoGlobals.TextEncoder) as typeof globalThis.TextEncoder) {
    override encode(text?: string) {
      return adopt(super.encode(text));
    }
  };
}
