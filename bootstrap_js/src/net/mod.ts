// The network as scripts see it. Deno's flags cannot express every policy and would also admit raw
// sockets, so the permission that they grant goes to a gateway Worker, and this isolate gives it up.

import { Client } from "./client.ts";
import type { Settings } from "./messages.ts";

/** Deno parses a Worker's URL again for each request, as the base URL, so the source comes by message. */
const LOADER = "data:text/javascript,onmessage=e=>(0,eval)(e.data)";

const denoFetch = globalThis.fetch;
let client: Client | undefined;

/** Starts the gateway. The host sends no settings if the policy denies everything: there is then no permission. */
export function setUp(network: unknown): void | Promise<void> {
  if (network) return startGateway(network as { source: string; settings: Settings });
}

async function startGateway({ source, settings }: { source: string; settings: Settings }): Promise<void> {
  // "inherit" makes a copy of the permissions. Without it the Worker would share them, and lose them too.
  const gateway = new Worker(LOADER, {
    type: "module",
    deno: { permissions: "inherit" },
  });
  if (Deno.permissions.revokeSync({ name: "net" }).state === "granted") {
    throw new Error("Deno did not give up its network permission");
  }
  const answered = new Promise<MessageEvent<string | null>>((resolve) => gateway.onmessage = resolve);
  gateway.postMessage(source);
  gateway.postMessage(settings);
  // Deno loads its fetch classes on first use. Do that while the gateway starts.
  new Response();
  const { data: failure } = await answered;
  if (failure !== null) throw new Error(`the network gateway did not start: ${failure}`);
  client = new Client(gateway);
}

export function fetch(input: RequestInfo | URL, init: RequestInit | undefined = undefined): Promise<Response> {
  return client === undefined ? denoFetch(input, init) : client.fetch(input, init);
}

/** Cancels the fetches of the call that has ended. */
export function endCall(): void {
  client?.cancelAll();
}
