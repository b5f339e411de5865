// The network as scripts see it.

export function setUp(_policy: unknown): void | Promise<void> {}

export const fetch = (input: RequestInfo | URL, init?: RequestInit): Promise<Response> => denoFetch(input, init);

const denoFetch = globalThis.fetch;

export function endCall(): void {}

export function isDenied(_error: unknown): boolean {
  return false;
}
