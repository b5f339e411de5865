// Finds where a source that parses in no form goes wrong.

import { nodeVM } from "./builtins.ts";
import { compileFunctionBody } from "./classic.ts";
import { compileModule } from "./esmodule.ts";
import { destructureError, MainError } from "./intrinsics.ts";
import type { Scope } from "./scope.ts";
import { CompileError, type Script } from "./script.ts";
import { placeOf } from "./stack.ts";

interface Fault {
  message: string;
  line: number;
  column: number;
}

/** The script's syntax error, or undefined if it is a valid module. */
export function findSyntaxError(scope: Scope, script: Script): CompileError | undefined {
  const mainScope = { ...scope, context: undefined };
  const asModule = faultOf(() => compileModule(mainScope, script));
  if (!asModule) return undefined;
  // The form that parses further is the one that the author meant.
  const asScript = faultOf(() => compileFunctionBody(mainScope, script)) ?? asModule;
  const { message, line, column } = (asScript.line - asModule.line || asScript.column - asModule.column) >= 0
    ? asScript
    : asModule;
  const place = placeOf(script.url, line, column);
  return new CompileError(message, place.file, place.line, place.column);
}

function faultOf(compile: () => unknown): Fault | undefined {
  nodeVM();
  // Deno reveals the position that V8 noted on a syntax error only when the error has no stack frames.
  const limit = MainError.stackTraceLimit;
  MainError.stackTraceLimit = 0;
  try {
    compile();
    return undefined;
  } catch (error) {
    const frame = destructureError(error).frames[0];
    return { message: (error as Error).message, line: frame?.lineNumber ?? 0, column: frame?.columnNumber ?? 0 };
  } finally {
    MainError.stackTraceLimit = limit;
  }
}
