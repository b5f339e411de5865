// Node's built-in modules. The first use of any of them costs about 30 ms, so nothing here runs until asked for.

import type * as Module from "node:module";
import type * as VM from "node:vm";
import { denoGlobals, valueOf, withOriginalClasses } from "./globals.ts";
import { define, exec, MainError, newTable, type Table } from "./intrinsics.ts";

type Builtin = Table<unknown>;

const { assign } = Object;
let getBuiltinModule: (name: string) => Builtin | undefined;
let process: Builtin | undefined;

export function nodeProcess(): Builtin {
  if (!process) {
    process = withOriginalClasses(() => valueOf(denoGlobals.process)) as Builtin;
    getBuiltinModule = process.getBuiltinModule as typeof getBuiltinModule;
    // Libraries read process.env.NODE_ENV and the like as they load, which Deno would refuse.
    process.env = {};
  }
  return process;
}

const loaded: Table<Builtin | undefined> = newTable();

const replacements: Table<Builtin | undefined> = newTable();

/** Has scripts find these members in the built-in called name. */
export function replaceMembers(name: string, members: Builtin): void {
  replacements[name] = replacements[`node:${name}`] = members;
}

/** The built-in called name, with or without its "node:" prefix. */
export function findBuiltin(name: string): Builtin | undefined {
  nodeProcess();
  if (loaded[name]) return loaded[name];
  const builtin = withOriginalClasses(() => getBuiltinModule(name));
  return builtin && (loaded[name] = assign(builtin, replacements[name]));
}

/** Whether value is one of Node's modules, rather than something that a script made. */
export function isBuiltin(value: object): boolean {
  for (const name in loaded) if (loaded[name] === value) return true;
  return false;
}

/** A copy of a built-in's members, taken on first use, so that later changes by a script do not reach us. */
function lazyCopy<T>(name: string): () => T {
  let members: T;
  return () => members ??= withOriginalClasses(() => ({ ...findBuiltin(name) })) as T;
}

export const nodeVM = lazyCopy<typeof VM>("vm");
export const nodeModule = lazyCopy<typeof Module>("module");

const { NotCapable } = Deno.errors;

/** The error for an import that is not a built-in. Libraries test its code to skip optional dependencies. */
export function unresolved(specifier: string, code: string): Error {
  const isOutside = exec(/^(?:\/|file:|https?:)/, specifier);
  const error = new (isOutside ? NotCapable : MainError)(
    `Cannot find module '${specifier}': a script can import only node: built-ins. ` +
      "Bundle it with its imports first: denopool bundle FILE",
  );
  define(error, "code", code);
  return error;
}

export function require(specifier: string): Builtin {
  const builtin = findBuiltin(specifier);
  if (!builtin) throw unresolved(specifier, "MODULE_NOT_FOUND");
  return builtin;
}
