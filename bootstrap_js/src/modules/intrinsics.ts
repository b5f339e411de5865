// Built-ins captured before any script runs: the first script shares our realm and may replace them.

import { internals } from "../loop.ts";
import { stringIndexOf, uncurry } from "../primordials.ts";

export { stringSlice as slice } from "../primordials.ts";

export const mainGlobal = globalThis;
export const { create, getOwnPropertyNames, hasOwn, isExtensible, keys, setPrototypeOf } = Object;
export const { apply, defineProperty, deleteProperty, getOwnPropertyDescriptor, getPrototypeOf, ownKeys } = Reflect;
export const { parse: parseJSON } = JSON;
export const { isArray } = Array;
export const { isView } = ArrayBuffer;
export const MainError = Error;
export const exec = uncurry(RegExp.prototype.exec);
export const indexOf = stringIndexOf;
export const lastIndexOf = uncurry(String.prototype.lastIndexOf);
export const functionText = uncurry(Function.prototype.toString);

/** The parts of Deno's internal API that run a classic script without loading node:vm. */
interface Core {
  evalContext(code: string, url: string): [unknown, { thrown: unknown; isCompileError: boolean } | null];
  destructureError(error: unknown): { frames: { lineNumber: number; columnNumber: number }[] };
}
export const { evalContext, destructureError } = internals.core as unknown as Core;

export type Table<T> = Record<string, T>;

/** An object with no prototype, so that any name is a safe key. */
export function newTable<T>(): Table<T> {
  return create(null);
}

export function isObject(value: unknown): value is Table<unknown> {
  return typeof value === "function" || (typeof value === "object" && value !== null);
}

/** Matches pattern only if text has the word that it needs. At start-up, compiling a pattern costs more than that. */
export function execIfHas(word: string, pattern: RegExp, text: string): RegExpExecArray | null {
  return indexOf(text, word) < 0 ? null : exec(pattern, text);
}

/** Calls visit for every match of a global pattern. */
export function eachMatch(pattern: RegExp, text: string, visit: (match: RegExpExecArray) => void): void {
  pattern.lastIndex = 0;
  for (let match; (match = exec(pattern, text));) visit(match);
}

/** Defines an ordinary, non-enumerable property. */
export function define(target: object, name: PropertyKey, value: unknown): boolean {
  const descriptor = { __proto__: null, value, writable: true, enumerable: false, configurable: true };
  return defineProperty(target, name, descriptor);
}
