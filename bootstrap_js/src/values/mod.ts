// How values cross between Go and scripts: the worker's half of protocol/value.
export { decode, decodePlain } from "./decode.ts";
export { encode } from "./encode.ts";
export { ValueError } from "./errors.ts";
export { Output } from "./output.ts";
export { createRealm, type Realm } from "./realm.ts";
export { setLimits } from "./wire.ts";
