// The constants of the wire format. protocol/value/wire.go explains its conventions and extensions.

export enum Code {
  FixMap = 0x80,
  FixArray = 0x90,
  FixStr = 0xa0,
  Nil = 0xc0,
  False = 0xc2,
  True = 0xc3,
  Bin8 = 0xc4,
  Bin16 = 0xc5,
  Bin32 = 0xc6,
  Ext8 = 0xc7,
  Ext16 = 0xc8,
  Ext32 = 0xc9,
  Float = 0xca,
  Double = 0xcb,
  Uint8 = 0xcc,
  Uint16 = 0xcd,
  Uint32 = 0xce,
  Uint64 = 0xcf,
  Int8 = 0xd0,
  Int16 = 0xd1,
  Int32 = 0xd2,
  Int64 = 0xd3,
  FixExt1 = 0xd4,
  Str8 = 0xd9,
  Str16 = 0xda,
  Str32 = 0xdb,
  Array16 = 0xdc,
  Array32 = 0xdd,
  Map16 = 0xde,
  Map32 = 0xdf,
  NegativeFixInt = 0xe0,
}

export enum Extension {
  BigInt = 1,
  JSON = 2,
  NewShape = 3,
  Shape = 4,
  Time = 0xff,
}

export enum Format {
  Native,
  Row,
}

export const limits = { maxBytes: 64 << 20, maxDepth: 1000 };

/** Zero keeps the default. */
export function setLimits(maxBytes: number, maxDepth: number): void {
  limits.maxBytes = maxBytes || limits.maxBytes;
  limits.maxDepth = maxDepth || limits.maxDepth;
}
