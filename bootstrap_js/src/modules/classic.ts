// Runs a source as a classic sloppy script that may also use CommonJS's module, exports and require.

import { nodeVM } from "./builtins.ts";
import { describe } from "./globals.ts";
import { dynamicImporter, hasImports } from "./imports.ts";
import {
  apply,
  define,
  deleteProperty,
  evalContext,
  exec,
  execIfHas,
  getOwnPropertyDescriptor,
  type Table,
} from "./intrinsics.ts";
import type { Names } from "./names.ts";
import type { Scope } from "./scope.ts";
import type { Script } from "./script.ts";

const { RegExp } = globalThis;

/** Runs the script, or returns undefined without having run anything if it does not parse as a classic script. */
export function runClassic(scope: Scope, script: Script): Names | undefined {
  const { global } = scope;
  const { module, variables } = commonJS(scope, script);
  for (const name in variables) define(global, name, variables[name]);
  const before = describe(global);
  if (!runScript(scope, script)) {
    for (const name in variables) deleteProperty(global, name);
    return undefined;
  }
  aliasUMD(global, script.code, module.exports);
  const mayHaveLexicals = exec(/\b(?:let|const|class)\b/, script.code);
  return {
    exports: module.exports,
    topLevelThis: global,
    topLevel(name) {
      const now = getOwnPropertyDescriptor(global, name);
      if (!now && !mayHaveLexicals) return undefined;
      if (now?.get && now.get === before[name]?.get) return lexicalBehindLazyGlobal(scope, script, name);
      const value = scope.evaluate(name);
      // A let, const or class is no property of the global object. Built-ins that the script left alone are not its.
      return value !== global[name] || (now && value !== before[name]?.value) ? value : undefined;
    },
  };
}

/**
 * A UMD wrapper sees `module` and so skips its global, such as CryptoJS. Functions below it that were written for an
 * engine without CommonJS, and callers too, know the library by that name.
 */
function aliasUMD(global: Table<unknown>, code: string, exports: unknown): void {
  const wrapper = /\bdefine\.amd\b[^]{0,400}?[\w)](?:\.(?!exports\b)([\w$]+)|\[["']([\w$]+)["']\])\s*=(?![=>])/;
  const match = execIfHas("define.amd", wrapper, code);
  const name = match?.[1] ?? match?.[2];
  if (name && !(name in global)) define(global, name, exports);
}

/** Reading a lazy global would load it, so it is read only if the script may have declared the name again. */
function lexicalBehindLazyGlobal(scope: Scope, script: Script, name: string): unknown {
  if (!exec(new RegExp(`^(?:let|const|class)\\s+${name}\\b`, "m"), script.code)) return undefined;
  const value = scope.evaluate(name);
  return value === scope.global[name] ? undefined : value;
}

function runScript(scope: Scope, script: Script): boolean {
  if (!scope.context && !hasImports(script.code)) {
    const failure = evalContext(script.code, script.url)[1];
    if (failure && !failure.isCompileError) throw failure.thrown;
    return !failure;
  }
  let compiled;
  try {
    compiled = compileScript(scope, script);
  } catch {
    return false;
  }
  if (scope.context) compiled.runInContext(scope.context, { displayErrors: false });
  else compiled.runInThisContext({ displayErrors: false });
  return true;
}

function compileScript(scope: Scope, script: Script) {
  const importModuleDynamically = dynamicImporter(script.code, scope.context);
  return new (nodeVM().Script)(script.code, { filename: script.url, importModuleDynamically });
}

/** Compiles the script as the body of a function, as Node does: the one form that allows a top-level return. */
export function compileFunctionBody(scope: Scope, script: Script): () => Names {
  const options = {
    filename: script.url,
    parsingContext: scope.context,
    importModuleDynamically: dynamicImporter(script.code, scope.context),
  };
  const body = nodeVM().compileFunction(script.code, ["module", "exports", "__filename", "__dirname"], options);
  return () => {
    const { module, variables } = commonJS(scope, script);
    apply(body, module.exports, [module, module.exports, variables.__filename, variables.__dirname]);
    return { exports: module.exports, topLevelThis: scope.global, topLevel: () => undefined };
  };
}

function commonJS(scope: Scope, script: Script) {
  // Without a parent, older scripts take themselves for the main program.
  const module = scope.evaluate("({ exports: {}, parent: {} })") as { exports: unknown };
  define(module, "require", scope.global.require);
  const variables = { __proto__: null, module, exports: module.exports, __filename: script.filename, __dirname: "." };
  return { module, variables: variables as Table<unknown> };
}
