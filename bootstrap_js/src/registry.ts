// The modules that this worker has loaded, and the functions that the host has numbered.

import { Refusal } from "./failure.ts";
import { hasPendingWork, whenIdle } from "./loop.ts";
import { load, type LoadedModule, type ModuleSpec } from "./modules/mod.ts";
import { Map, mapDelete, mapForEach, mapGet, mapSet, now, Promise } from "./primordials.ts";
import { cancelTimers } from "./timers.ts";

export interface LoadRequest extends ModuleSpec {
  module: number;
  listFunctions: boolean;
  settleMillis: number;
}

interface Entry {
  name: string;
  loaded: LoadedModule;
}

export interface Binding {
  module: Entry;
  path: string;
  resolved: ReturnType<LoadedModule["resolve"]>;
}

const MAX_NAMES_LISTED = 50;
/** A top level's timers get no longer than this, since one that sets itself again would delay every load. */
const MAX_TIMER_MILLIS = 250;

const modules = new Map<number, Entry>();
const bindings = new Map<number, Binding>();

/** Evaluates a module and returns the names of its functions. */
export async function loadModule(request: LoadRequest): Promise<string[]> {
  const loaded = await load(request);
  // A top level may begin something short that calls await later, such as compiling WebAssembly.
  const timerMillis = request.settleMillis < MAX_TIMER_MILLIS ? request.settleMillis : MAX_TIMER_MILLIS;
  cancelTimers(now() + timerMillis);
  if (hasPendingWork() && !await idleWithin(timerMillis)) {
    cancelTimers();
    await idleWithin(request.settleMillis - timerMillis);
  }
  mapSet(modules, request.module, { name: request.name, loaded });
  return request.listFunctions ? loaded.functions() : [];
}

function idleWithin(millis: number): Promise<boolean> {
  return new Promise((resolve) => whenIdle(resolve, millis));
}

export function unloadModule(id: number): void {
  const module = mapGet(modules, id)!;
  mapDelete(modules, id);
  mapForEach(bindings, (binding, key) => binding.module === module && mapDelete(bindings, key));
  module.loaded.dispose();
}

export function bind(id: number, request: { module: number; path: string }): void {
  mapSet(bindings, id, { module: mapGet(modules, request.module)!, path: request.path, resolved: undefined });
}

export function bindingOf(id: number): Binding {
  return mapGet(bindings, id)!;
}

/** Looks the function up. That can run a script's getter, so it belongs inside a call. */
export function resolve(binding: Binding): NonNullable<Binding["resolved"]> {
  const { loaded } = binding.module;
  binding.resolved = loaded.resolve(binding.path);
  if (binding.resolved !== undefined) return binding.resolved;
  const names = loaded.functions();
  let list = names.length === 0 ? "it has none" : "it has " + names[0];
  for (let i = 1; i < names.length && i < MAX_NAMES_LISTED; i++) list += ", " + names[i];
  if (names.length > MAX_NAMES_LISTED) list += ` and ${names.length - MAX_NAMES_LISTED} more`;
  throw new Refusal("no_function", `"${binding.path}" is not a function of this module; ${list}`);
}
