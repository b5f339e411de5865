// The worker's main loop. It is synchronous, and returns to the event loop only while a call needs it.

import { Flag, type Inbox, Kind, ownRealm, send } from "./channel.ts";
import { current } from "./current.ts";
import { runJob } from "./job.ts";
import { apply, now } from "./primordials.ts";
import { bind, type Binding, bindingOf, loadModule, type LoadRequest, resolve, unloadModule } from "./registry.ts";
import { decode } from "./values/mod.ts";

type Collector = (options: object) => void;

// The supervisor has V8 expose its collector under this name.
const collectGarbage = (globalThis as unknown as { denopoolCollect: Collector }).denopoolCollect;

const RUN_HEADER_SIZE = 5;
const CALL_HEADER_SIZE = 11;

let inbox: Inbox;
/** The run under way: where its next call lies in the inbox, and that call's id. */
let position = 0;
let runEnd = 0;
let callId = 0;
let binding: Binding;
let argsStart = 0;

export function startServing(frames: Inbox): void {
  inbox = frames;
  serve();
}

function serve(): void {
  while (position < runEnd ? nextCall() : nextFrame());
}

/** Handles one frame, and returns false if that needs the event loop. */
function nextFrame(): boolean {
  inbox.next();
  const { id } = inbox;
  if (inbox.flags & Flag.Announce) send(Kind.Started, id, 0, now());
  switch (inbox.kind) {
    case Kind.Run:
      position = inbox.start + RUN_HEADER_SIZE;
      runEnd = inbox.end;
      callId = id;
      break;
    case Kind.Load: {
      const request = inbox.payload<LoadRequest>();
      current.realm = ownRealm;
      return runJob({ id, module: request.name, func: "" }, 0, now(), () => loadModule(request), serve);
    }
    case Kind.Bind:
      bind(id, inbox.payload());
      break;
    case Kind.Unload:
      unloadModule(id);
      break;
    case Kind.Collect:
      collectGarbage({ __proto__: null, type: "major", execution: "sync", flavor: "last-resort" });
      send(Kind.Result, id, 0, 0);
  }
  return true;
}

function nextCall(): boolean {
  // The clock is read after the previous answer was written. The host counts on that when it
  // hands the calls behind a slow one to another worker.
  const time = now();
  if (callId !== inbox.id && (time > inbox.millis || current.streamed)) {
    send(Kind.Skipped, callId, 0, time);
    position = runEnd;
    return true;
  }
  const { bytes, view } = inbox;
  binding = bindingOf(view.getUint32(position + 1));
  const mode = bytes[position + 5];
  argsStart = position + CALL_HEADER_SIZE;
  position = argsStart + view.getUint32(position + 7);
  const origin = { id: callId, module: binding.module.name, func: binding.path };
  callId = (callId + 1) >>> 0;
  return runJob(origin, mode, time, invoke, serve);
}

function invoke(): unknown {
  const { fn, self } = binding.resolved ?? resolve(binding);
  const realm = current.realm = binding.module.loaded.realm;
  return apply(fn, self, decode(inbox.bytes, argsStart, position, realm) as unknown[]);
}
