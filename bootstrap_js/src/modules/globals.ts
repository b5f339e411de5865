// Deno's global properties as they were before any script ran.

import {
  apply,
  define,
  defineProperty,
  getOwnPropertyDescriptor,
  getOwnPropertyNames,
  hasOwn,
  mainGlobal,
  newTable,
  setPrototypeOf,
  type Table,
} from "./intrinsics.ts";

export type Descriptors = Table<PropertyDescriptor>;

/** The own properties of a global object, but for Temporal, which V8 would build on sight and every realm has. */
export function describe(target: object): Descriptors {
  const descriptors: Descriptors = newTable();
  const names = getOwnPropertyNames(target);
  for (let i = 0; i < names.length; i++) {
    if (names[i] !== "Temporal") descriptors[names[i]] = getOwnPropertyDescriptor(target, names[i])!;
  }
  return descriptors;
}

export const denoGlobals = describe(mainGlobal);

/** The value behind one of the main realm's descriptors. Reading a lazy one loads it. */
export function valueOf(descriptor: PropertyDescriptor): unknown {
  return hasOwn(descriptor, "get") ? apply(descriptor.get!, mainGlobal, []) : descriptor.value;
}

/**
 * A lazy global that a script may replace. Deno ignores assignments to some of its own, which would make
 * `var crypto = require("crypto")` do nothing.
 */
export function replaceable(name: string, get: () => unknown): PropertyDescriptor {
  function set(this: object, value: unknown) {
    define(this, name, value);
  }
  return { __proto__: null, get, set, enumerable: false, configurable: true } as PropertyDescriptor;
}

/** Runs load with the original classes as globals: Node's modules look some of them up as they load. */
export function withOriginalClasses<T>(load: () => T): T {
  const current = describe(mainGlobal);
  const replaced: Descriptors = newTable();
  for (const name in denoGlobals) {
    const { value } = denoGlobals[name];
    if (name[0] > "Z" || typeof value !== "function" || value === current[name]?.value) continue;
    if (define(mainGlobal, name, value) && current[name]) replaced[name] = setPrototypeOf(current[name], null);
  }
  try {
    return load();
  } finally {
    for (const name in replaced) defineProperty(mainGlobal, name, replaced[name]);
  }
}
