// The bootstrap: sets the worker up as the host's first frame says, greets it, and serves.

import { Inbox, Kind, PROTOCOL_VERSION, send, setMarker } from "./channel.ts";
import { createConsole, setConsoleLimit } from "./console.ts";
import { context, hostFunction } from "./host.ts";
import { nextTurn } from "./loop.ts";
import * as modules from "./modules/mod.ts";
import * as net from "./net/mod.ts";
import { exit, keys, now } from "./primordials.ts";
import { startServing } from "./serve.ts";
import { timers } from "./timers.ts";
import { setLimits } from "./values/mod.ts";

/** protocol.Init */
interface Init {
  marker: Uint8Array;
  maxValueBytes: number;
  maxDepth: number;
  maxConsoleBytes: number;
  hostFuncs: string[] | null;
  network: unknown;
}

/** The globals that scripts get from us, made anew for each realm. */
function providedGlobals(hostFuncs: string[]): PropertyDescriptorMap {
  const console = createConsole();
  const values: Record<string, unknown> = { __proto__: null, ...timers, console, log: console.log, fetch: net.fetch };
  for (let i = 0; i < hostFuncs.length; i++) values[hostFuncs[i]] = hostFunction(hostFuncs[i]);
  const descriptors = { __proto__: null } as unknown as PropertyDescriptorMap;
  const names = keys(values);
  for (let i = 0; i < names.length; i++) {
    const descriptor = { __proto__: null, value: values[names[i]], writable: true, configurable: true };
    descriptors[names[i]] = descriptor;
  }
  return descriptors;
}

/** Deno does these writes on another thread, from where they could land inside a frame. */
function makeWritesSynchronous(stream: typeof Deno.stdout): void {
  stream.write = (bytes) => Promise.resolve(stream.writeSync(bytes));
  let writable: WritableStream<Uint8Array> | undefined;
  const write = (bytes: Uint8Array): void => {
    for (let at = 0; at < bytes.length;) at += stream.writeSync(bytes.subarray(at));
  };
  Object.defineProperty(stream, "writable", { get: () => writable ??= new WritableStream({ write }) });
}

async function main(): Promise<void> {
  const inbox = new Inbox();
  inbox.next();
  const init = inbox.payload<Init>();
  setMarker(init.marker);
  setConsoleLimit(init.maxConsoleBytes);
  makeWritesSynchronous(Deno.stdout);
  makeWritesSynchronous(Deno.stderr);
  await net.setUp(init.network);
  modules.setUp(() => providedGlobals(init.hostFuncs ?? []), context);
  modules.replaceMembers("timers", timers);
  setLimits(init.maxValueBytes, init.maxDepth);
  nextTurn(() => {
    send(Kind.Hello, 0, 0, now(), { protocol: PROTOCOL_VERSION, deno: Deno.version.deno });
    startServing(inbox);
  });
}

main().catch((error) => {
  console.error(error);
  exit(1);
});
