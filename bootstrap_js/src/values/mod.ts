export class ValueError extends Error {}
export interface Realm {
  parse(text: string): unknown;
}
export class Output {
  bytes = new Uint8Array(65536);
  view = new DataView(this.bytes.buffer);
  length = 0;
  reserve(n: number): void {
    if (this.length + n <= this.bytes.length) return;
    const bytes = new Uint8Array(2 * (this.length + n));
    bytes.set(this.bytes);
    this.bytes = bytes;
    this.view = new DataView(bytes.buffer);
  }
  shrink(): void {}
}
export function setLimits(_maxBytes: number, _maxDepth: number): void {}
export function createRealm(global: typeof globalThis): Realm {
  return { parse: global.JSON.parse };
}
export function encode(out: Output, value: unknown, _format: number): void {
  const text = new TextEncoder().encode(JSON.stringify(value) ?? "null");
  out.reserve(text.length + 6);
  out.bytes[out.length] = 0xc9;
  out.view.setUint32(out.length + 1, text.length);
  out.bytes[out.length + 5] = 1;
  out.bytes.set(text, out.length + 6);
  out.length += text.length + 6;
}
export function decode(bytes: Uint8Array, _view: DataView, start: number, end: number, realm: Realm): unknown {
  return realm.parse(new TextDecoder().decode(bytes.subarray(start + 6, end)));
}
