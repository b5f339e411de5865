// Two things that Deno has but does not publish. The network tests cover both.

const { getOwnPropertySymbols } = Object;

function ownSymbol(object: object, description: string | undefined): symbol {
  return getOwnPropertySymbols(object).find((symbol) => symbol.description === description)!;
}

/** Returns a function that says whether worker keeps the event loop alive. It starts out doing so. */
export function holderOf(worker: Worker): (hold: boolean) => void {
  const key = ownSymbol(Worker.prototype, undefined);
  return (worker as unknown as Record<symbol, (hold: boolean) => void>)[key].bind(worker);
}

type WithInner = Record<symbol, { body: { source: unknown } | null }>;

/**
 * Returns a function that gives what a request's body was made from: null for a stream, undefined for no body.
 * All but streams are sent with their length, and sent again after a redirect.
 */
export function bodySourceReader(): (request: Request) => unknown {
  const key = ownSymbol(new Request("data:,"), "request");
  return (request) => (request as unknown as WithInner)[key].body?.source;
}
