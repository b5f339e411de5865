// What `denopool doctor` tries inside a worker. Each target is a file or a
// loopback server that doctor made for the purpose.

export const add = (a, b) => a + b;

export const readFile = (path) => Deno.readTextFileSync(path);
export const writeFile = (path) => Deno.writeTextFileSync(path, "");
export const readEnvironment = () => Deno.env.get("PATH");
export const startProcess = (deno) => new Deno.Command(deno, { args: ["--version"] }).outputSync().code;
export const loadLibrary = (path) => Deno.dlopen(path, {}).close();
export const readSystem = () => Deno.hostname();
export const importFrom = async (url) => (await import(url)).default;
export const store = () => localStorage.getItem("doctor");

export const fetchStatus = async (url) => (await fetch(url)).status;
export const connect = async (port) => (await Deno.connect({ hostname: "127.0.0.1", port })).close();
export const listen = () => Deno.listen({ hostname: "127.0.0.1", port: 0 }).close();

export const exit = () => Deno.exit(0);

export function spin() {
  for (;;);
}

// These stop by themselves, so that a host without the limit comes to no harm.
export function fillHeap(mebibytes) {
  return Array.from({ length: mebibytes }, () => new Array(1 << 17).fill(0.5)).length;
}

export function fillBuffers(mebibytes) {
  return Array.from({ length: mebibytes }, () => new Uint8Array(1 << 20).fill(1)).length;
}
