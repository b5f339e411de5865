// Each thing that a script may not do. dir is the test's own folder, which holds secret.js; url is its server.
export const refused = {
  readFile: (dir) => Deno.readTextFile(`${dir}/secret.js`),
  listFolder: (dir) => [...Deno.readDirSync(dir)],
  stat: (dir) => Deno.stat(dir),
  writeFile: (dir) => Deno.writeTextFile(`${dir}/written`, "x"),
  removeFile: (dir) => Deno.remove(`${dir}/secret.js`),
  tempFile: (dir) => Deno.makeTempFile({ dir }),
  fetchFile: (dir) => fetch(`file://${dir}/secret.js`),
  nodeRead: async (dir) => (await import("node:fs")).readFileSync(`${dir}/secret.js`),
  nodeWrite: async (dir) => (await import("node:fs")).writeFileSync(`${dir}/written`, "x"),
  sqliteFile: async (dir) => new (await import("node:sqlite")).DatabaseSync(`${dir}/written`),
  unixSocket: (dir) => Deno.listen({ transport: "unix", path: `${dir}/written` }),
  variable: () => Deno.env.get("GUARD_SECRET"),
  variables: () => Deno.env.toObject(),
  command: (dir) => new Deno.Command("/bin/touch", { args: [`${dir}/written`] }).output(),
  nodeCommand: async (dir) => (await import("node:child_process")).execFileSync("/bin/touch", [`${dir}/written`]),
  signalHost: () => Deno.kill(Deno.ppid, "SIGCONT"),
  ffi: (dir) => Deno.dlopen(`${dir}/secret.js`, {}),
  hostname: () => Deno.hostname(),
  interfaces: () => Deno.networkInterfaces(),
  user: () => Deno.uid(),
  nodeSystem: async () => (await import("node:os")).cpus(),
  inspector: async () => new (await import("node:inspector")).Session().connect(),
};

export const failing = {
  nodeVariable: async () => (await import("node:process")).env.GUARD_SECRET.length,
  importFile: (dir) => import(`file://${dir}/secret.js`),
  importFileAsText: (dir) => import(`file://${dir}/secret.js`, { with: { type: "text" } }),
  importFileByEval: (dir) => (0, eval)(`import("file://${dir}/secret.js")`),
  importFileByData: (dir) => import(`data:text/javascript,export * from "file://${dir}/secret.js"`),
  importRemote: (_, url) => import(`${url}/module.js`),
  require: async (dir) => (await import("node:module")).createRequire(`${dir}/a.js`)("./secret.js"),
  localStorage: () => localStorage.setItem("a", "b"),
  caches: () => caches.open("a"),
  kv: () => Deno.openKv(),
};

export const names = () => ({ refused: Object.keys(refused), failing: Object.keys(failing) });
