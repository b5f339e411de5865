// Things that one call can do which must not reach the next.
let ticks = 0;
const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
const broken = () => { throw new Error("patched") };
const bytes = (text) => new TextEncoder().encode(text);

export async function innocent(value) {
  await sleep(20);
  return { value, ticks };
}

export const quick = (value) => ({ value, ticks });

export async function post(url) {
  const response = await fetch(url, { method: "POST", body: "a", headers: { a: "b" } });
  return [await response.text(), response.headers.get("content-length"), response.url];
}

export const leftovers = {
  timeout: () => void setTimeout(() => ticks++, 5),
  interval: () => void setInterval(() => ticks++, 1),
  spinningTimer: () => void setTimeout(() => { while (true); }, 5),
  nodeTimer: async () => void (await import("node:timers")).setTimeout(() => { ticks++; throw new Error("late") }, 100),
  abortTimer: () => void AbortSignal.timeout(10).addEventListener("abort", () => { throw new Error("late") }),
  lateExit: () => void setTimeout(() => Deno.exit(1), 5),
};

export const late = {
  rejection: () => void Promise.reject(new Error("stray rejection")),
  microtask: () => queueMicrotask(() => { throw new Error("stray microtask") }),
};

export const exits = {
  deno: () => Deno.exit(0),
  process: async () => (await import("node:process")).exit(3),
  abort: async () => (await import("node:process")).abort(),
  signal: () => (Deno.kill(Deno.pid, "SIGKILL"), sleep(1000)),
};

export const writes = {
  sync: () => void Deno.stdout.writeSync(bytes('{"result":9}\n')),
  unawaited: () => void Deno.stdout.write(bytes("no line end")),
  binary: () => void Deno.stdout.writeSync(new Uint8Array(200_000).map((_, i) => i * 7)),
  stderr: () => void Deno.stderr.writeSync(bytes("error\n")),
  process: async () => void (await import("node:process")).stdout.write("text"),
  descriptor: async () => void (await import("node:fs")).writeSync(1, "\xc1\x00\x00"),
};

// Deno's own fetch needs Promise.prototype.then, so that is patched apart.
export function patchThen() {
  Promise.prototype.then = broken;
}

export function patchTheRest() {
  const typedArray = Object.getPrototypeOf(Uint8Array);
  const arrayIterator = Object.getPrototypeOf([][Symbol.iterator]());
  const classes = [Object, Array, String, Map, Set, Promise, Function, DataView, typedArray, TextEncoder, TextDecoder, Date];
  const owners = [JSON, Reflect, Math, Deno.stdout, Deno.stdin, arrayIterator, ...classes, ...classes.map((c) => c.prototype)];
  const methods = owners.flatMap((owner) =>
    Reflect.ownKeys(owner)
      .filter((key) => !["constructor", "prototype", "then"].includes(key) && Object.getOwnPropertyDescriptor(owner, key).writable)
      .filter((key) => typeof owner[key] === "function")
      .map((key) => ({ owner, key }))
  );
  for (let i = 0; i < methods.length; i++) methods[i].owner[methods[i].key] = broken;
}
