// Applies netpolicy.Rules to a URL. All that patterns mean is decided where those are compiled.

import type { Settings } from "./messages.ts";

const MAPPED = "0".repeat(80) + "1".repeat(16);

export function isAddress(url: URL): boolean {
  return /^(\[.*|[0-9]+(\.[0-9]+){3})$/.test(url.hostname);
}

export function portOf(url: URL): string {
  return url.port || (url.protocol === "https:" ? "443" : "80");
}

export function createMatcher(rules: Pick<Settings, "allow" | "deny">): (url: URL) => boolean {
  const allow = rules.allow.map((source) => new RegExp(source));
  const deny = rules.deny === "" ? undefined : new RegExp(rules.deny);
  return (url) => {
    const subject = `${hostOf(url)}:${portOf(url)}`;
    return allow.every((list) => list.test(subject)) && !deny?.test(subject);
  };
}

/** The URL parser has already reduced every spelling of an address to one. */
function hostOf(url: URL): string {
  const host = url.hostname;
  if (!isAddress(url)) return host.replace(/\.+$/, "");
  if (!host.startsWith("[")) return "/4" + bits(host.split("."), 10, 8);
  const [head, tail = ""] = host.slice(1, -1).split("::").map((groups) => bits(groups.split(":"), 16, 16));
  const address = head.padEnd(128 - tail.length, "0") + tail;
  return address.startsWith(MAPPED) ? "/4" + address.slice(MAPPED.length) : "/6" + address;
}

function bits(numbers: string[], radix: number, width: number): string {
  return numbers.filter(Boolean).map((text) => parseInt(text, radix).toString(2).padStart(width, "0")).join("");
}
