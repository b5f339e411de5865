import { defineProperty, quote, weakGet, WeakMap, weakSet } from "./intrinsics.ts";

/** Makes an object of one shape, calling `read` for each value in turn. */
export type Builder = (read: () => unknown) => object;

/** The keys of an object, as Go sends them once for all the objects that have them. */
export interface Shape {
  keys: string[];
  uses: number;
}

/** What arguments are made with, so that they belong to the realm of the script that gets them. */
export interface Realm {
  Array: ArrayConstructor;
  Date: DateConstructor;
  Function: FunctionConstructor;
  Object: ObjectConstructor;
  Uint8Array: Uint8ArrayConstructor;
  parseJSON(text: string): unknown;
  builders: WeakMap<Shape, Builder>;
}

/** Call it before any script has run in that realm. */
export function createRealm(global: typeof globalThis): Realm {
  const { Array, Date, Function, Object, Uint8Array } = global;
  return { Array, Date, Function, Object, Uint8Array, parseJSON: global.JSON.parse, builders: new WeakMap() };
}

/** Adds a property without running a setter, so that `__proto__` is a key like any other. */
export function addMember(object: Record<string, unknown>, key: string, value: unknown): void {
  if (key in object) {
    const descriptor = { __proto__: null, value, writable: true, enumerable: true, configurable: true };
    defineProperty(object, key, descriptor);
  } else {
    object[key] = value;
  }
}

// Compiling a builder costs about as much as making this many objects without one.
const usesBeforeCompiling = 32;

/** Returns the compiled builder for a shape, if the shape has been used enough to have earned one. */
export function builderFor(realm: Realm, shape: Shape): Builder | undefined {
  let builder = weakGet(realm.builders, shape);
  if (builder === undefined && ++shape.uses >= usesBeforeCompiling) {
    shape.uses = 0;
    builder = compile(realm, shape.keys);
    weakSet(realm.builders, shape, builder);
  }
  return builder;
}

function compile(realm: Realm, keys: string[]): Builder {
  let members = "";
  for (let i = 0; i < keys.length; i++) {
    // In a literal, only the computed form of this key makes a property.
    members += (keys[i] === "__proto__" ? '["__proto__"]' : quote(keys[i])) + ":read(),";
  }
  return new realm.Function("read", `return {${members}}`) as Builder;
}
