// Synchronous requests to the host: its functions, and the tenant's cache.

import { appendText, borrowFrame, Flag, Kind, replies, sendBorrowed } from "./channel.ts";
import { current } from "./current.ts";
import { Error, String, TypeError } from "./primordials.ts";
import { encode } from "./values/mod.ts";

const MAX_KEY_LENGTH = 4096;

/** Sends protocol.Request and waits for the reply. */
function ask(kind: Kind, name: string, ttl: number, value: unknown): unknown {
  const out = borrowFrame();
  out.reserve(1);
  out.bytes[out.length++] = 0x93;
  appendText(out, name);
  out.reserve(9);
  out.bytes[out.length] = 0xcb;
  out.view.setFloat64(out.length + 1, ttl);
  out.length += 9;
  encode(out, value, 0);
  sendBorrowed(out, kind, current.origin.id, 0, 0);

  replies.next();
  if (replies.flags & Flag.Failed) {
    const error = new Error(replies.payload<string>());
    error.name = "HostError";
    throw error;
  }
  return replies.flags & Flag.Empty ? undefined : replies.payload(current.realm);
}

export function hostFunction(name: string): (...args: unknown[]) => unknown {
  return (...args) => {
    // Keyed by position, so that the host can decode each argument into its own type.
    const byPosition: Record<string, unknown> = {};
    for (let i = 0; i < args.length; i++) byPosition["arg" + (i + 1)] = args[i];
    return ask(Kind.HostCall, name, 0, byPosition);
  };
}

function cacheKey(key: unknown): string {
  if (typeof key !== "string" && typeof key !== "number") throw new TypeError("a cache key must be a string");
  const text = String(key);
  if (text.length > MAX_KEY_LENGTH) throw new TypeError(`a cache key may have at most ${MAX_KEY_LENGTH} characters`);
  return text;
}

const cache = Object.freeze({
  get: (key: unknown): unknown => ask(Kind.CacheGet, cacheKey(key), 0, null),
  set(key: unknown, value: unknown, options?: { ttl?: number }): void {
    const ttl = options?.ttl;
    if (ttl !== undefined && !(typeof ttl === "number" && ttl > 0)) {
      throw new TypeError("ttl must be a positive number of milliseconds");
    }
    ask(value === undefined ? Kind.CacheDelete : Kind.CacheSet, cacheKey(key), ttl ?? 0, value);
  },
  delete: (key: unknown): boolean => ask(Kind.CacheDelete, cacheKey(key), 0, null) as boolean,
});

/** What functions see as `this.context`. */
export const context = Object.freeze({ cache });
