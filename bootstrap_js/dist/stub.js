"use strict";
(()=>{function t(r){let n=new Uint8Array(r);for(let e=0;e<r;)e+=Deno.stdin.readSync(n.subarray(e))??Deno.exit(1);return n}(0,eval)(new TextDecoder().decode(t(new DataView(t(4).buffer).getUint32(0))));})();
