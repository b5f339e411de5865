// A scope is the realm of one script: its global object, built-ins and top-level names.

import { createRealm, type Realm } from "../values/mod.ts";
import { nodeProcess, nodeVM, require } from "./builtins.ts";
import { bridge } from "./crossrealm.ts";
import { denoGlobals, describe, type Descriptors, replaceable, valueOf } from "./globals.ts";
import {
  define,
  defineProperty,
  eachMatch,
  hasOwn,
  isObject,
  keys,
  mainGlobal,
  newTable,
  setPrototypeOf,
  type Table,
} from "./intrinsics.ts";

export interface Scope {
  global: Table<unknown>;
  /** The node:vm context; undefined for the main realm. */
  context: object | undefined;
  realm: Realm;
  /** Evaluates code at the top level of the scope. */
  evaluate(code: string): unknown;
}

let provided: () => PropertyDescriptorMap;
let mainRealmIsFree = true;

export function provideGlobals(globals: () => PropertyDescriptorMap): void {
  provided = globals;
}

/**
 * Gives the first script the main realm, because loading node:vm takes longer than starting the worker.
 * Every later script gets a context.
 */
export function openScope(code: string): Scope {
  const inMainRealm = mainRealmIsFree && !altersBuiltIns(code);
  if (inMainRealm) mainRealmIsFree = false;
  const context = inMainRealm ? undefined : nodeVM().createContext(nodeVM().constants.DONT_CONTEXTIFY);
  const global = (context ?? mainGlobal) as typeof globalThis & Table<unknown>;
  const scope = { global, context, realm: createRealm(global), evaluate: global.eval };
  if (context) {
    install(contextGlobals ??= forwarded(missingFrom(global)), global);
    bridge(global as never);
  } else {
    install(forwarded(ignoringAssignment), global);
    restoreProtoAccessor();
  }
  install(forwarded(provided()), global);
  defineProperty(global, "process", replaceable("process", nodeProcess));
  define(global, "self", global);
  define(global, "global", global);
  define(global, "require", (specifier: string) => require(specifier));
  return scope;
}

const ignoringAssignment: Descriptors = newTable();
for (const name of ["crypto", "navigator", "closed", "caches", "localStorage", "sessionStorage", "onerror", "onload"]) {
  ignoringAssignment[name] = denoGlobals[name];
}

/** Deno disables `__proto__` in the main realm, but code written for Node sets prototypes with it. */
function restoreProtoAccessor(): void {
  defineProperty(Object.prototype, "__proto__", {
    configurable: true,
    get() {
      return Object.getPrototypeOf(this);
    },
    set(prototype) {
      if (isObject(this) && (isObject(prototype) || prototype === null)) setPrototypeOf(this, prototype);
    },
  });
}

let contextGlobals: Descriptors | undefined;

/** Deno's globals that a bare context lacks, or has in a form that Deno does not watch. */
function missingFrom(global: object): Descriptors {
  const own = describe(global);
  const missing: Descriptors = newTable();
  for (const name in denoGlobals) {
    if (!own[name] || name === "console" || name === "queueMicrotask") missing[name] = denoGlobals[name];
  }
  return missing;
}

/** The same globals in a form that suits any realm, and that a script may replace. */
function forwarded(descriptors: Descriptors): Descriptors {
  const result: Descriptors = newTable();
  const names = keys(descriptors);
  for (let i = 0; i < names.length; i++) {
    const descriptor = descriptors[names[i]];
    result[names[i]] = hasOwn(descriptor, "get")
      ? replaceable(names[i], () => valueOf(descriptor))
      : { __proto__: null, value: descriptor.value, writable: true, configurable: true } as PropertyDescriptor;
  }
  return result;
}

function install(descriptors: Descriptors, global: object): void {
  for (const name in descriptors) defineProperty(global, name, descriptors[name]);
}

const globalName = String.raw`([A-Z]\w+|process|console)\b`;
const alterations = new RegExp(
  [
    String.raw`\b(?:var|let|const|class|function|delete)\s+${globalName}`,
    String.raw`\b${globalName}(?:\.\w+|\[[^\]]{1,40}\]){0,3}\s*=(?![=>])`,
    String.raw`\b(?:definePropert\w+|assign|freeze|setPrototypeOf)\(\s*${globalName}`,
    String.raw`[{,]\s*(URL|process)\s*[,}][^;=]{0,200}=\s*require\b`,
  ].join("|"),
  "g",
);

/**
 * Whether code seems to replace or patch a global that Deno's own libraries use, as `const URL = "..."` or a polyfill
 * does. In the main realm that would reach the other scripts. A wrong yes costs only start-up time.
 */
function altersBuiltIns(code: string): boolean {
  let alters = false;
  eachMatch(alterations, code, (match) => {
    alters ||= (match[1] ?? match[2] ?? match[3] ?? match[4]) in denoGlobals;
  });
  return alters;
}
