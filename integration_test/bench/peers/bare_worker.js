// Runs under Deno: the least that a worker behind a pipe can do. It has no timeouts, limits or checks.
// A frame is a 4-byte length and the arguments or the result as JSON, with one write for each result.
// An empty frame repeats the last arguments. A console line is a frame that starts with "#", written at once.
// Arguments: the script, the function, and "true" if it takes bytes.
import { stackOf } from "../../../bootstrap_js/src/trace.ts";

const [source, name, binary] = Deno.args;
console.log = (...values) => send(encoder.encodeInto("#" + values.join(" "), body).written);
(0, eval)(source);
const func = globalThis[name];

const input = new Uint8Array(1 << 20), inputView = new DataView(input.buffer);
const output = new Uint8Array(1 << 20),
  outputView = new DataView(output.buffer),
  body = output.subarray(4);
const decoder = new TextDecoder(), encoder = new TextEncoder();
let start = 0, end = 0, args;

function fill(size) {
  while (end - start < size) {
    input.copyWithin(0, start, end);
    end -= start;
    start = 0;
    end += Deno.stdin.readSync(input.subarray(end)) ?? Deno.exit();
  }
}

function send(length) {
  outputView.setUint32(0, length);
  for (let sent = 0; sent < 4 + length;) sent += Deno.stdout.writeSync(output.subarray(sent, 4 + length));
}

for (;;) {
  fill(4);
  const size = inputView.getUint32(start);
  fill(4 + size);
  const frame = input.subarray(start + 4, start += 4 + size);
  if (size) {
    args = binary === "true" ? [frame] : JSON.parse(decoder.decode(frame));
  }

  let result, length;
  try {
    result = func(...args);
    if (result instanceof Promise) result = await result;
  } catch (error) {
    // A call's error brings its stack, read in the quickest way known. A generator yields only the message.
    result = size ? stackOf(error) : error.message;
  }
  if (binary === "true") (body.set(result.data), length = result.data.length);
  else length = encoder.encodeInto(JSON.stringify(result), body).written;
  send(length);
}
