// Control over Deno's event loop. This is internal API: the public one cannot say whether work is
// pending, and its timers take 10 ms to load. The pool's tests cover each function used here.

interface Core {
  kRefed: symbol;
  readSync(resource: number, bytes: Uint8Array): number;
  writeSync(resource: number, bytes: Uint8Array): number;
  runNextTicks(): void;
  eventLoopHasMoreWork(): boolean;
  immediateRefCount(increase: boolean): void;
  queueImmediate(immediate: object): void;
  createTimer(run: () => void, ms: number, args: undefined, repeat: false, refed: boolean, system: true): object;
  cancelTimer(timer: object): void;
  getAsyncContext(): unknown;
  setAsyncContext(context: unknown): void;
  isPromise(value: unknown): value is Promise<unknown>;
  isNativeError(value: unknown): value is Error;
}

export const internals = (Deno as unknown as Record<symbol, unknown>)[
  (Deno as unknown as { internal: symbol }).internal
] as { core: Core; Console: new (print: (text: string, level: number) => void) => Console };

const { kRefed, immediateRefCount, queueImmediate, createTimer, cancelTimer } = internals.core;

export const {
  /** Runs microtasks and reports unhandled rejections. It does nothing from inside a microtask. */
  runNextTicks: drainMicrotasks,
  eventLoopHasMoreWork: hasPendingWork,
  getAsyncContext,
  setAsyncContext,
  isPromise,
  isNativeError,
} = internals.core;

/** Runs task on the next turn of the event loop, outside any microtask. */
export function nextTurn(task: () => void): void {
  immediateRefCount(true);
  queueImmediate({ __proto__: null, _onImmediate: task, _idleNext: null, _idlePrev: null, [kRefed]: true });
}

let idleTask: ((idle: boolean) => void) | undefined;
let timer: object | undefined;

/** Runs task once the event loop has nothing left to do, or after limit milliseconds. */
export function whenIdle(task: (idle: boolean) => void, limit?: number): void {
  cancelWait();
  idleTask = task;
  if (limit !== undefined) timer = createTimer(() => runIdleTask(false), limit, undefined, false, false, true);
}

export function isAwaitingIdle(): boolean {
  return idleTask !== undefined;
}

/** Keeps an event loop with nothing to do from ending the process, until cancelWait. */
export function keepAlive(): void {
  timer = createTimer(keepAlive, 2 ** 30, undefined, false, true, true);
}

/** Undoes whenIdle and keepAlive. */
export function cancelWait(): void {
  if (timer !== undefined) cancelTimer(timer);
  idleTask = timer = undefined;
}

function runIdleTask(idle: boolean): void {
  const task = idleTask!;
  cancelWait();
  task(idle);
}

/** Cancels the default action of an event; for the events that we listen to, that is to exit. */
export const preventDefault = Function.prototype.call.bind(Event.prototype.preventDefault) as (event: Event) => void;

addEventListener("beforeunload", (event) => {
  if (idleTask === undefined) return;
  preventDefault(event);
  runIdleTask(true);
});
