// The worker's main module: reads the length of the real bootstrap, then the bootstrap, and runs it.

function read(length: number): Uint8Array {
  const bytes = new Uint8Array(length);
  for (let at = 0; at < length;) at += Deno.stdin.readSync(bytes.subarray(at)) ?? Deno.exit(1);
  return bytes;
}

(0, eval)(new TextDecoder().decode(read(new DataView(read(4).buffer).getUint32(0))));

export {};
