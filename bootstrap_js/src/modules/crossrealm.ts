// Deno's APIs live in the main realm, so what they return or throw is no instance of a context's own classes.

import { denoGlobals } from "./globals.ts";
import { apply, define, newTable, type Table } from "./intrinsics.ts";

const hasInstance = Symbol.hasInstance;
const ordinaryHasInstance = Function.prototype[Symbol.hasInstance];

const sharedClasses = (
  "Object Function Array Promise Date RegExp Map Set ArrayBuffer SharedArrayBuffer DataView Uint8Array " +
  "Uint8ClampedArray Int8Array Uint16Array Int16Array Uint32Array Int32Array Float32Array Float64Array " +
  "BigInt64Array BigUint64Array Error AggregateError RangeError SyntaxError TypeError URIError"
).split(" ");

const mainClasses: Table<unknown> = newTable();
for (const name of sharedClasses) mainClasses[name] = denoGlobals[name].value;

/** Makes `instanceof` in a context accept the main realm's objects too, such as a Buffer for Uint8Array. */
export function acceptMainRealm(global: Table<unknown>): void {
  for (const name in mainClasses) {
    const own = global[name] as object;
    const main = mainClasses[name];
    // Subclasses inherit this method, and must not accept what their base class does.
    define(own, hasInstance, function (this: unknown, value: unknown) {
      return apply(ordinaryHasInstance, this, [value]) || (this === own && apply(ordinaryHasInstance, main, [value]));
    });
  }
}
