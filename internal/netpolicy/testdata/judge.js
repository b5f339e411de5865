// Prints what the gateway's matcher and this process's flags each say of some URLs. It connects to nothing.
import { createMatcher, portOf } from "../../../bootstrap_js/src/net/rules.ts";

const { rules, urls } = await new Response(Deno.stdin.readable).json();
const admits = createMatcher({ allow: rules.Allow ?? [], deny: rules.Deny });

function flagsAdmit(url) {
  try {
    return Deno.permissions.querySync({ name: "net", host: `${url.hostname}:${portOf(url)}` }).state === "granted";
  } catch {
    return false;
  }
}

console.log(JSON.stringify(urls.map((text) => new URL(text)).map((url) => ({ Rules: admits(url), Flags: flagsAdmit(url) }))));
