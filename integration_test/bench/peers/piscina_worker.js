// The tasks of a piscina thread.
import { openSync, writeSync } from "node:fs";
import { devNull } from "node:os";
import { format } from "node:util";
import { workerData } from "piscina";

// A thread's own console goes through the main thread, which is much slower.
const sink = openSync(devNull, "w");
console.log = (...values) => writeSync(sink, format(...values) + "\n");

(0, eval)(workerData);

export function values({ func, args }) {
  return globalThis[func](...args);
}

export function json({ func, args }) {
  const result = globalThis[func](...JSON.parse(args));
  return result instanceof Promise ? result.then(JSON.stringify) : JSON.stringify(result);
}

// piscina has no generators: a stream is one message per item.
export async function stream({ func, args, items, port }) {
  for (let i = 0; i < items; i++) {
    try {
      const result = globalThis[func](...args);
      port.postMessage(result instanceof Promise ? await result : result);
    } catch (error) {
      port.postMessage(error.message);
    }
  }
}
