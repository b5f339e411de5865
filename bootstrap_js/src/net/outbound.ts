// The gateway's way out: Deno's fetch, with the policy checked before every hop.

import type { Settings } from "./messages.ts";
import { createMatcher, isAddress, portOf } from "./rules.ts";

export interface Outgoing {
  url: string;
  method: string;
  headers: Headers | undefined;
  body: BodyInit | null;
  redirect: RequestRedirect;
  signal: AbortSignal;
  /** Set once url is no longer the script's. */
  redirected?: true;
}

interface Route {
  /** The origin and its slash: every URL that starts so has the same host and port. */
  prefix: string;
  client: Deno.HttpClient | undefined;
}

const MAX_REDIRECTS = 20;
const MAX_HOST_LENGTH = 255;
const REDIRECT_STATUSES = new Set([301, 302, 303, 307, 308]);
const BODY_HEADERS = ["content-encoding", "content-language", "content-location", "content-type", "content-length"];
const CREDENTIAL_HEADERS = ["authorization", "proxy-authorization", "cookie"];

export class Outbound {
  readonly #admits: (url: URL) => boolean;
  readonly #client: Deno.HttpClient | undefined;
  readonly #ipv4Client: Deno.HttpClient | undefined;
  readonly #ipv4OnlyPorts: Set<number>;
  #lastRoute: Route | undefined;

  constructor(settings: Settings) {
    this.#admits = createMatcher(settings);
    const caCerts = settings.rootCAs === "" ? undefined : [settings.rootCAs];
    if (caCerts) this.#client = Deno.createHttpClient({ caCerts });
    this.#ipv4OnlyPorts = new Set(settings.ipv4OnlyPorts);
    if (this.#ipv4OnlyPorts.size > 0) this.#ipv4Client = Deno.createHttpClient({ caCerts, localAddress: "0.0.0.0" });
  }

  /** Fetches and follows redirects. It rejects with NotCapable if any hop is denied. */
  async fetch(request: Outgoing): Promise<Response> {
    const redirect = request.redirect === "error" ? "error" : "manual";
    for (let hops = 0;; hops++) {
      const { client } = this.#route(request.url);
      const { url, method, headers, body, signal } = request;
      let response: Response;
      try {
        response = await fetch(url, { method, headers, body, signal, redirect, client });
      } catch (error) {
        throw this.#asDenial(error, url, client) ?? error;
      }
      if (request.redirect !== "follow" || !REDIRECT_STATUSES.has(response.status)) return response;
      const location = response.headers.get("location");
      if (location === null) return response;
      await response.body?.cancel();
      if (hops === MAX_REDIRECTS) throw failed(`Maximum number of redirects (${MAX_REDIRECTS}) reached`);
      redirectTo(request, response.status, location);
    }
  }

  #route(text: string): Route {
    if (this.#lastRoute && text.startsWith(this.#lastRoute.prefix)) return this.#lastRoute;
    const url = new URL(text);
    if (url.protocol !== "http:" && url.protocol !== "https:") throw failed("Can not fetch a non HTTP(s) url");
    if (url.hostname.length > MAX_HOST_LENGTH) throw failed("The host name is too long");
    if (!this.#admits(url)) throw denied(url, "");
    const ipv4Only = this.#ipv4OnlyPorts.has(0) || this.#ipv4OnlyPorts.has(Number(portOf(url)));
    const client = ipv4Only && !isAddress(url) ? this.#ipv4Client : this.#client;
    return this.#lastRoute = { prefix: url.origin + "/", client };
  }

  /** Deno checks the addresses that a name resolves to, and reports a refusal only as a cause's text. */
  #asDenial(error: unknown, url: string, client: Deno.HttpClient | undefined): Error | undefined {
    const cause = ((error as Error).cause as Error | undefined)?.message.split("): client error (Connect): ").at(-1);
    if (error instanceof Deno.errors.NotCapable || cause?.startsWith("Requires net access")) {
      return denied(new URL(url), ": it leads to a denied address");
    }
    if (client && client === this.#ipv4Client && cause === "tcp connect error: Network unreachable") {
      return denied(new URL(url), ": it has no IPv4 address, which a name needs when addresses are denied");
    }
  }
}

/** Turns a request into its next hop, by the Fetch standard's rules. */
function redirectTo(request: Outgoing, status: number, location: string): void {
  const from = new URL(request.url);
  const to = new URL(location, from);
  if (status !== 303 && request.body instanceof ReadableStream) {
    throw failed("Can not redeliver a streaming request body after a redirect");
  }
  const { method, headers } = request;
  if (status === 303 ? method !== "GET" && method !== "HEAD" : status <= 302 && method === "POST") {
    request.method = "GET";
    request.body = null;
    for (const name of BODY_HEADERS) headers?.delete(name);
  }
  if (to.origin !== from.origin) { for (const name of CREDENTIAL_HEADERS) headers?.delete(name); }
  request.url = to.href;
  request.redirected = true;
}

function failed(reason: string): Error {
  return new TypeError(`Fetch failed: ${reason}`);
}

function denied(url: URL, detail: string): Error {
  return new Deno.errors.NotCapable(
    `The network policy denies net access to "${url.hostname}:${portOf(url)}"${detail}`,
  );
}
