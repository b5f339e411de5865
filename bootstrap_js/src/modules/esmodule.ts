// Runs a source as an ES module.

import { nodeVM } from "./builtins.ts";
import { dynamicImporter, hasImports, linkBuiltin } from "./imports.ts";
import type { Table } from "./intrinsics.ts";
import type { Names } from "./names.ts";
import type { Scope } from "./scope.ts";
import type { Script } from "./script.ts";
import { forget, remember } from "./stack.ts";

// Appended to the module, to reach the top-level functions that it does not export.
const lookupExport = " lookup";
const lookupCode = `\n;const $denopool = ($name) => eval($name); export { $denopool as "${lookupExport}" };`;

export function compileModule(scope: Scope, script: Script, suffix = "") {
  return new (nodeVM().SourceTextModule)(script.code + suffix, {
    identifier: script.url,
    context: scope.context,
    importModuleDynamically: dynamicImporter(scope, script),
    initializeImportMeta: importMetaOf(script.filename),
  });
}

function importMetaOf(filename: string) {
  return (meta: ImportMeta) => {
    meta.url = `file:///${filename}`;
    meta.main = false;
  };
}

export async function runModule(scope: Scope, script: Script): Promise<Names> {
  let namespace: Table<unknown>;
  if (scope.context || hasImports(script.code)) {
    const module = compileModule(scope, script, lookupCode);
    await module.link((specifier) => linkBuiltin(scope, specifier));
    await module.evaluate();
    namespace = module.namespace as Table<unknown>;
  } else {
    // Deno's own loader never frees a module, but it is quick to start and takes only one module per worker.
    forget(script.url);
    script.url = URL.createObjectURL(new Blob([script.code, lookupCode], { type: "text/javascript" }));
    remember(script);
    namespace = await import(script.url);
  }
  const lookup = namespace[lookupExport] as (name: string) => unknown;
  return {
    exports: namespace,
    topLevelThis: namespace,
    topLevel(name) {
      if (name === "$denopool") return undefined;
      const value = lookup(name);
      return name in scope.global && value === scope.global[name] ? undefined : value;
    },
  };
}
