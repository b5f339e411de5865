// Runs a source as an ES module.

import { internals } from "../loop.ts";
import { nodeVM } from "./builtins.ts";
import { builtinAsModule, dynamicImporter, hasImports, importMeta } from "./imports.ts";
import {
  define,
  deleteProperty,
  eachMatch,
  execIfHas,
  indexOf,
  lastIndexOf,
  ownKeys,
  slice,
  type Table,
} from "./intrinsics.ts";
import type { Names } from "./names.ts";
import type { Scope } from "./scope.ts";
import type { Script } from "./script.ts";
import { forget, remember } from "./stack.ts";

const { createTimer, cancelTimer } = internals.core;
const { Blob, URL: { createObjectURL } } = globalThis;

// Appended to the module, to reach the top-level functions that it does not export. It also touches import.meta,
// which node:vm fills on first use, and only until the wrapper is collected.
const lookupExport = " lookup";
const lookupCode = `\n;import.meta.url; const $denopool = ($denopool) => eval($denopool);
export { $denopool as "${lookupExport}" };`;

export function compileModule(scope: Scope, script: Script, suffix = "") {
  return new (nodeVM().SourceTextModule)(script.code + suffix, {
    identifier: script.url,
    context: scope.context,
    importModuleDynamically: dynamicImporter(script.code, scope.context),
    initializeImportMeta: importMeta({ url: `file:///${script.filename}`, main: false }),
  });
}

function link(scope: Scope, { code, url }: Script, specifier: string) {
  try {
    return builtinAsModule(specifier, scope.context);
  } catch (error) {
    // No frame of the script is running, so make one that points at the import.
    const doubleQuoted = indexOf(code, `"${specifier}"`);
    const at = doubleQuoted < 0 ? indexOf(code, `'${specifier}'`) : doubleQuoted;
    let line = 1;
    eachMatch(/\n/g, slice(code, 0, at + 1), () => line++);
    const column = at - lastIndexOf(code, "\n", at);
    if (at >= 0) define(error as Error, "stack", `${error}\n    at ${url}:${line}:${column}`);
    throw error;
  }
}

async function evaluateInVM(scope: Scope, script: Script): Promise<Names> {
  const module = compileModule(scope, script, lookupCode);
  try {
    await module.link((specifier) => link(scope, script, specifier));
    await module.evaluate();
    return namesOf(scope, script, module.namespace as Table<unknown>);
  } finally {
    // node:vm keeps for ever the wrapper of a module that uses import(). Emptied, it does not keep the context too.
    const fields = ownKeys(module);
    for (let i = 0; i < fields.length; i++) deleteProperty(module, fields[i]);
  }
}

/** Deno's own loader never frees a module, but it is quick to start, and gets at most one module of a worker. */
async function evaluateInDeno(scope: Scope, script: Script): Promise<Names> {
  forget(script.url);
  script.url = createObjectURL(new Blob([script.code, lookupCode], { type: "text/javascript" }));
  remember(script);
  // Deno exits if nothing can end a top-level await. With a timer running, the load times out instead.
  const timer = indexOf(script.code, "await") >= 0 && createTimer(() => {}, 2 ** 30, undefined, false, true, true);
  try {
    return namesOf(scope, script, await import(script.url));
  } finally {
    if (timer) cancelTimer(timer);
  }
}

/**
 * Whether the script is surely a module: by its name, or by a line that starts with `export` and can be in no comment
 * or string. Otherwise it is first tried as a classic script, and that failure takes a millisecond or two.
 */
export function isSurelyModule({ filename, code }: Script): boolean {
  if (execIfHas(".m", /\.m[jt]s$/, filename)) return true;
  const at = indexOf("\n" + code, "\nexport ");
  if (at < 0) return false;
  const before = slice(code, 0, at);
  return indexOf(before, "`") < 0 && lastIndexOf(before, "/*") <= lastIndexOf(before, "*/") && before[at - 2] !== "\\";
}

export function runModule(scope: Scope, script: Script): Promise<Names> {
  // import() would take a module that exports "then" for a promise.
  const mayExportThen = execIfHas("then", /\b(?:function|const|let|var|as)\s+then\b/, script.code);
  return (scope.context || mayExportThen || hasImports(script.code) ? evaluateInVM : evaluateInDeno)(scope, script);
}

function namesOf(scope: Scope, script: Script, namespace: Table<unknown>): Names {
  // A bundler has mixed and renamed the top-level names of many files. The mark is that of internal/bundle.
  const isBundle = indexOf(script.code, "\n// Bundled by denopool.") >= 0;
  const lookup = namespace[lookupExport] as (name: string) => unknown;
  return {
    __proto__: null,
    exports: namespace,
    topLevelThis: namespace,
    topLevel(name) {
      if (isBundle || indexOf(script.code, name) < 0 || name === "$denopool") return undefined;
      const value = lookup(name);
      return name in scope.global && value === scope.global[name] ? undefined : value;
    },
  } as Names;
}
