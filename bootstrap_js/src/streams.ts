// Results that come item by item: generators and streams.

import { borrowFrame, Flag, Kind, Mode, replies, send, sendBorrowed } from "./channel.ts";
import { current } from "./current.ts";
import { Refusal } from "./failure.ts";
import { isPromise } from "./loop.ts";
import { asyncIterator, iterator, now } from "./primordials.ts";
import { encode } from "./values/mod.ts";

export type Source = Iterable<unknown> | AsyncIterable<unknown>;

/** A stream runs ahead of its consumer for no longer than this, so a slow one is strictly on demand. */
const MAX_LEAD_MILLIS = 1;
const MAX_COLLECTED = 1_000_000;

export function isSource(value: object): value is Source {
  const { next, [asyncIterator]: iterateAsync } = value as Partial<Iterator<unknown> & AsyncIterable<unknown>>;
  return typeof iterateAsync === "function" || (typeof next === "function" && iterator in value);
}

/** Hands over each item until take returns false. Leaving the loop runs a generator's `finally`. */
async function forEach(source: Source, take: (item: unknown) => boolean): Promise<void> {
  if (asyncIterator in source) {
    for await (const item of source) if (!take(item)) return;
  } else {
    for (const item of source) if (!take(typeof item === "object" && isPromise(item) ? await item : item)) return;
  }
}

export async function collect(source: Source): Promise<unknown[]> {
  const items: unknown[] = [];
  await forEach(source, (item) => {
    if (items.length === MAX_COLLECTED) {
      throw new Refusal("value", `the generator gave more than ${MAX_COLLECTED} items: stream it instead`);
    }
    items[items.length] = item;
    return true;
  });
  return items;
}

/** Sends the items to the host, as fast as it asks for them. */
export async function stream(source: Source): Promise<void> {
  const { id } = current.origin;
  let credit = 0;
  let pauseAt = 0;
  const pull = (): boolean => {
    replies.next();
    credit = replies.id;
    pauseAt = now() + MAX_LEAD_MILLIS;
    current.consoleBytes = 0;
    return credit > 0;
  };

  current.streamed = true;
  send(Kind.Opened, id, 0, 0);
  if (!pull()) return;
  await forEach(source, (item) => {
    // A later call can wake a generator whose own call has failed.
    if (current.origin.id !== id || current.ended) return false;
    const out = borrowFrame();
    encode(out, item, current.mode & Mode.Format);
    const pause = --credit === 0 || now() > pauseAt;
    sendBorrowed(out, Kind.Item, id, pause ? Flag.Paused : 0, 0);
    return !pause || pull();
  });
}
