// Loads users' scripts in whatever form they were written, each with globals of its own.

import type { Realm } from "../values/mod.ts";
import { compileFunctionBody, runClassic } from "./classic.ts";
import { isSurelyModule, runModule } from "./esmodule.ts";
import { create, define, exec, execIfHas, isExtensible, isObject } from "./intrinsics.ts";
import { listFunctions, type Names, resolve, type Target } from "./names.ts";
import { openScope, provideGlobals, type Scope } from "./scope.ts";
import { CompileError, fromJavaScript, fromTypeScript, type Script } from "./script.ts";
import { forget, remember } from "./stack.ts";
import { findSyntaxError } from "./syntax.ts";

export { CompileError };
export { replaceMembers } from "./builtins.ts";
export { locate } from "./stack.ts";

export interface ModuleSpec {
  name: string;
  filename: string;
  source: string;
}

export interface LoadedModule {
  realm: Realm;
  /** The names and paths of its functions. This scans the source, so ask once. */
  functions(): string[];
  /** Finds a function and its `this`. Too slow to repeat for every call. */
  resolve(path: string): Target | undefined;
  dispose(): void;
}

let callContext: object;

/** provided gives each script's extra globals; context is what functions see as `this.context`. */
export function setUp(provided: () => PropertyDescriptorMap, context: object): void {
  provideGlobals(provided);
  callContext = context;
}

/** Runs a script's top level. Fails with a CompileError, or with what the top level threw. */
export async function load({ name, filename, source }: ModuleSpec): Promise<LoadedModule> {
  if (exec(/\.[cm]?ts$/i, filename)) return await run(name, fromTypeScript(filename, source));
  try {
    return await run(name, fromJavaScript(filename, source));
  } catch (error) {
    if (!(error instanceof CompileError) || exec(/\.[cm]?js$/i, filename)) throw error;
    // Nothing names the language, and nothing has run yet.
    let script;
    try {
      script = fromTypeScript(filename, source);
    } catch {
      throw error;
    }
    return await run(name, script);
  }
}

async function run(name: string, script: Script): Promise<LoadedModule> {
  const scope = openScope(script.code);
  remember(script);
  try {
    const classic = isSurelyModule(script) ? undefined : runClassic(scope, script);
    return loaded(name, scope, script, classic ?? await runOtherForms(scope, script));
  } catch (error) {
    forget(script.url);
    throw error;
  }
}

async function runOtherForms(scope: Scope, script: Script): Promise<Names> {
  try {
    return await runModule(scope, script);
  } catch (error) {
    const syntaxError = findSyntaxError(scope, script);
    if (!syntaxError) throw error;
    let runBody;
    try {
      runBody = compileFunctionBody(scope, script);
    } catch {
      throw syntaxError;
    }
    return runBody();
  }
}

function loaded(name: string, scope: Scope, script: Script, names: Names): LoadedModule {
  // Some scripts test for a global called context, so only those that may read this.context get one.
  const usesContext = execIfHas("context", /\.\s*context\b|["']context["']|\}\s*=\s*this\b/, script.code) !== null;
  return {
    __proto__: null,
    realm: scope.realm,
    functions: () => listFunctions(names, name, script.code),
    resolve(path) {
      const target = resolve(names, name, path);
      if (target && usesContext) target.self = withContext(target.self);
      return target;
    },
    dispose: () => forget(script.url),
  } as LoadedModule;
}

function withContext(self: unknown): unknown {
  if (!isObject(self) || "context" in self) return self;
  const holder = isExtensible(self) ? self : create(self);
  define(holder, "context", callContext);
  return holder;
}
