// Serves import statements and import() expressions, which can reach Node's built-ins and nothing else.

import type { Module } from "node:vm";
import { findBuiltin, nodeVM, unresolved } from "./builtins.ts";
import { exec, keys } from "./intrinsics.ts";
import type { Scope } from "./scope.ts";
import type { Script } from "./script.ts";

/** Whether code seems to import something, and so needs node:vm's hooks. A wrong yes costs only start-up time. */
export function hasImports(code: string): boolean {
  const pattern = /\bimport\s*(?:[("'{*]|\.meta)|\bimport\s+[\w$]+\s*(?:,|from\b)|(?:\}|\*|\bas \w+)\s*from\s*["']/;
  return exec(pattern, code) !== null;
}

export function linkBuiltin(scope: Scope, specifier: string): Module {
  const builtin = findBuiltin(specifier);
  if (!builtin) throw unresolved(specifier, "ERR_MODULE_NOT_FOUND");
  const members: Record<string, unknown> = { default: builtin };
  const names = keys(builtin);
  for (let i = 0; i < names.length; i++) {
    try {
      members[names[i]] ??= builtin[names[i]];
    } catch {
      // A getter that needs a permission must not block the other members.
      members[names[i]] = undefined;
    }
  }
  const exported = keys(members);
  const module = new (nodeVM().SyntheticModule)(exported, () => {
    for (let i = 0; i < exported.length; i++) module.setExport(exported[i], members[exported[i]]);
  }, { context: scope.context });
  return module;
}

/** The hook for import(), if the script has any: node:vm holds on to a hook, and so to its scope. */
export function dynamicImporter(scope: Scope, script: Script) {
  if (!exec(/\bimport\s*\(/, script.code)) return undefined;
  return async (specifier: string): Promise<Module> => {
    // Deno refuses files and remote code itself, with the error that names the missing permission.
    if (exec(/^(?:file|https?|data|blob):/, specifier)) return await import(specifier);
    const module = linkBuiltin(scope, specifier);
    await module.link(() => module);
    await module.evaluate();
    return module;
  };
}
