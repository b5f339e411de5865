// Serves import statements and import() expressions, which can reach Node's built-ins and nothing else.
// node:vm never frees the callbacks that it is given, so none of them may hold a scope.

import type { Module } from "node:vm";
import { findBuiltin, nodeVM, unresolved } from "./builtins.ts";
import { exec, execIfHas, keys, type Table } from "./intrinsics.ts";

const { WeakRef } = globalThis;

/** Whether code seems to import something, and so needs node:vm's hooks. A wrong yes costs only start-up time. */
export function hasImports(code: string): boolean {
  return !!(execIfHas("import", /\bimport\s*(?:[("'{*]|\.meta)|\bimport\s+[\w$]+\s*(?:,|from\b)/, code) ??
    execIfHas("from", /(?:\}|\*|\bas \w+)\s*from\s*["']/, code));
}

/** A module that exports a built-in's members. A vm.SyntheticModule would keep its context alive for ever. */
export function builtinAsModule(specifier: string, context: object | undefined): Module {
  const builtin = findBuiltin(specifier);
  if (!builtin) throw unresolved(specifier, "ERR_MODULE_NOT_FOUND");
  // A getter that needs a permission must not block the other members.
  let code = "const $all = import.meta.builtin, $get = (name) => { try { return $all[name] } catch {} };" +
    "export default $all;";
  const names = keys(builtin);
  for (let i = 0; i < names.length; i++) {
    if (names[i] !== "default" && exec(/^\w+$/, names[i])) {
      code += `const $${i} = $get("${names[i]}"); export { $${i} as ${names[i]} };`;
    }
  }
  return new (nodeVM().SourceTextModule)(code, { context, initializeImportMeta: importMeta({ builtin }) });
}

export function importMeta(members: Table<unknown>) {
  return (meta: ImportMeta) => {
    const names = keys(members);
    for (let i = 0; i < names.length; i++) (meta as unknown as Table<unknown>)[names[i]] = members[names[i]];
  };
}

/** The hook for import(), if code has any. */
export function dynamicImporter(code: string, context: object | undefined) {
  return exec(/\bimport\s*\(/, code) ? importInto(context && new WeakRef(context)) : undefined;
}

function importInto(context: WeakRef<object> | undefined) {
  return async (specifier: string): Promise<Module> => {
    if (exec(/^(?:data|blob):/, specifier)) return await import(specifier);
    const module = builtinAsModule(specifier, context?.deref());
    await module.link(() => module);
    await module.evaluate();
    return module;
  };
}
