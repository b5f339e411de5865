// The timers that scripts see: Deno's, tracked so that they end with their call.

import { current } from "./current.ts";
import {
  apply,
  defineProperty,
  lazyGlobal,
  Map,
  mapDelete,
  mapForEach,
  mapSet,
  now,
  TypeError,
} from "./primordials.ts";
import { reportUncaught } from "./uncaught.ts";

type Timer = (...args: unknown[]) => unknown;

const PROMISIFY = Symbol.for("nodejs.util.promisify.custom");
const MAX_DELAY = 2 ** 31 - 1;
const global = globalThis;
const live = new Map<unknown, { clear: Timer; due: number }>();
let anyLive = false;

function track(setName: string, clearName: string, due: (delay: number) => number): [set: Timer, clear: Timer] {
  const realSet = lazyGlobal(setName as "setTimeout") as () => Timer;
  const realClear = lazyGlobal(clearName as "clearTimeout") as () => Timer;

  const clear: Timer = (handle) => {
    mapDelete(live, handle);
    realClear()(handle);
  };
  const set: Timer = (...args) => {
    const callback = args[0];
    const { origin } = current;
    const dueAt = due(+args[1]! || 0);
    if (typeof callback === "function") {
      args[0] = function (this: unknown, ...values: unknown[]): void {
        if (dueAt !== Infinity) mapDelete(live, handle);
        try {
          apply(callback, this, values);
        } catch (error) {
          reportUncaught(error, origin);
        }
      };
    }
    const handle: unknown = apply(realSet(), global, args);
    mapSet(live, handle, { clear, due: dueAt });
    anyLive = true;
    return handle;
  };
  defineProperty(set, PROMISIFY, { get: () => (realSet() as unknown as Record<symbol, unknown>)[PROMISIFY] });
  return [set, clear];
}

const [setTimeout, clearTimeout] = track("setTimeout", "clearTimeout", (delay) => now() + delay);
const [setInterval, clearInterval] = track("setInterval", "clearInterval", () => Infinity);
const [setImmediate, clearImmediate] = track("setImmediate", "clearImmediate", () => 0);

export const timers = { setTimeout, clearTimeout, setInterval, clearInterval, setImmediate, clearImmediate };

const { AbortController, DOMException } = globalThis;

// Deno's own uses a timer that could fire during a later call.
AbortSignal.timeout = (millis) => {
  if (!(millis >= 0 && millis < Infinity)) throw new TypeError("AbortSignal.timeout needs a number of milliseconds");
  const controller = new AbortController();
  const abort = (): void =>
    controller.abort(new DOMException("The operation was aborted due to timeout", "TimeoutError"));
  (setTimeout(abort, millis < MAX_DELAY ? millis : MAX_DELAY) as { unref(): void }).unref();
  return controller.signal;
};

/** Cancels the timers that are due after the given time: all of them, by default. */
export function cancelTimers(after = -1): void {
  if (!anyLive) return;
  anyLive = false;
  mapForEach(live, ({ clear, due }, handle) => {
    if (due > after) clear(handle);
    else anyLive = true;
  });
}
