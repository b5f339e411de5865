// Finds the functions of a script that has run, by name or by a path such as driver.decodeUplink.

import { isBuiltin } from "./builtins.ts";
import {
  eachMatch,
  exec,
  functionText,
  getOwnPropertyDescriptor,
  getOwnPropertyNames,
  getPrototypeOf,
  hasOwn,
  indexOf,
  isArray,
  isObject,
  isView,
  keys,
  newTable,
  slice,
  type Table,
} from "./intrinsics.ts";

/** What a script offers once its top level has run. */
export interface Names {
  /** module.exports, or the namespace of an ES module. */
  exports: unknown;
  /** What a top-level function gets as `this`. */
  topLevelThis: object;
  /** The value that the script gave to an identifier. Throws if there is no such variable. */
  topLevel(name: string): unknown;
}

export interface Target {
  // deno-lint-ignore ban-types
  fn: Function;
  self: unknown;
}

/** Looks among the exports, then in the default export, then at the top level. */
export function resolve(names: Names, moduleName: string, path: string): Target | undefined {
  const main = mainExport(names);
  return follow(names.exports, path) ?? follow(main, path) ?? followTopLevel(names, path) ??
    (typeof main === "function" && (path === "default" || path === moduleName || path === main.name)
      ? { fn: main, self: names.topLevelThis }
      : undefined);
}

function mainExport({ exports }: Names): unknown {
  return member(exports, "default") ?? exports;
}

function followTopLevel(names: Names, path: string): Target | undefined {
  const dot = indexOf(path, ".");
  if (dot >= 0) return follow(topLevel(names, slice(path, 0, dot)), slice(path, dot + 1));
  const fn = topLevel(names, path);
  return typeof fn === "function" ? { fn, self: names.topLevelThis } : undefined;
}

function topLevel(names: Names, name: string): unknown {
  // The name is evaluated, so it must be nothing but an identifier.
  if (name === "this" || !exec(/^(?:[\w$]|[^\0-\x7f\s])+$/, name)) return undefined;
  try {
    const value = names.topLevel(name);
    return isObject(value) && isForeign(value) ? undefined : value;
  } catch {
    return undefined;
  }
}

function follow(self: unknown, path: string): Target | undefined {
  while (isObject(self)) {
    const fn = member(self, path);
    if (typeof fn === "function") return { fn, self };
    const dot = indexOf(path, ".");
    if (dot < 0) break;
    self = member(self, slice(path, 0, dot));
    path = slice(path, dot + 1);
  }
  return undefined;
}

/** A property that the script gave to holder or to its class. A caller must not reach `f.constructor` and the like. */
function member(holder: unknown, name: string): unknown {
  if (!isObject(holder) || name === "constructor" || name[0] === " ") return undefined;
  try {
    for (let owner: object | null = holder; owner; owner = ownPrototype(owner)) {
      if (hasOwn(owner, name)) return holder[name];
    }
  } catch {
    // A getter that throws offers no function.
  }
  return undefined;
}

const nativeBody = "{ [native code] }";

/** The prototype of object, unless that is a built-in one. */
function ownPrototype(object: object): object | null {
  const prototype = getPrototypeOf(object);
  const type = prototype && getOwnPropertyDescriptor(prototype, "constructor")?.value;
  return typeof type === "function" && slice(functionText(type), -nativeBody.length) === nativeBody ? null : prototype;
}

const maxListed = 1000;
const maxVisited = 50_000;
const maxPathLength = 3;

// Every identifier that may be declared at the top level; evaluating it tells whether it is.
const declarations =
  /\b(?:function\b[\s*]*|class\s+)([\w$\x80-\uffff]+)|(?<![\w$\x80-\uffff])([\w$\x80-\uffff]+)\s*=(?![=>])/g;

/** The paths that resolve finds, shortest first. It leaves out the private functions of an ES module with exports. */
export function listFunctions(names: Names, moduleName: string, code: string): string[] {
  const found: Table<true> = newTable();
  let count = 0;
  let visits = 0;
  let level: Table<object> = newTable();
  const note = (path: string, value: unknown) => {
    if (typeof value === "function" && count++ < maxListed) found[path] = true;
    if (isObject(value) && !isArray(value) && !isView(value) && !isForeign(value)) level[path] ??= value;
  };
  const noteMembers = (prefix: string, holder: unknown) => {
    for (let owner = isObject(holder) ? holder as object : null; owner; owner = ownPrototype(owner)) {
      const members = getOwnPropertyNames(owner);
      for (let i = 0; i < members.length && visits++ < maxVisited; i++) {
        const name = members[i];
        // Getters may have side effects, but compilers write exports with them.
        if (prefix && getOwnPropertyDescriptor(owner, name)?.get && !hasOwn(owner, "__esModule")) continue;
        if (name !== "prototype" && (prefix || name !== "default")) note(prefix + name, member(holder, name));
      }
    }
  };

  const main = mainExport(names);
  if (resolve(names, moduleName, moduleName)) note(moduleName, note);
  if (typeof main === "function") note(main.name && main.name !== "exports" ? main.name : "default", note);
  noteMembers("", names.exports);
  if (main !== names.exports) noteMembers("", main);
  if (names.topLevelThis !== names.exports || keys(level).length === 0) {
    const tried: Table<true> = newTable();
    eachMatch(declarations, code, (match) => {
      const name = match[1] ?? match[2];
      if (!tried[name] && visits++ < maxVisited) note(name, topLevel(names, name));
      tried[name] = true;
    });
  }
  for (let length = 1; length < maxPathLength; length++) {
    const holders = level;
    level = newTable();
    for (const path in holders) noteMembers(`${path}.`, holders[path]);
  }
  return keys(found);
}

/** A script may give a name to the global object or to a built-in module, but their functions are not its own. */
function isForeign(value: object): boolean {
  return isBuiltin(value) || hasOwn(value, "globalThis");
}
