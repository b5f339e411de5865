// A payload codec as device makers write them: a classic script, with no exports.

var CHANNELS = {
  0x01: { name: "battery", size: 1, scale: 1 },
  0x02: { name: "temperature", size: 2, scale: 10, signed: true },
  0x03: { name: "humidity", size: 1, scale: 2 },
};

function decodeUplink(input) {
  var bytes = input.bytes;
  var data = {};
  for (i = 0; i < bytes.length; i += channel.size) {
    channel = CHANNELS[bytes[i++]];
    if (!channel) return { errors: ["unknown channel " + bytes[i - 1]] };
    data[channel.name] = readInteger(bytes.slice(i, i + channel.size), channel.signed) / channel.scale;
  }
  return { data: data };
}

function readInteger(bytes, signed) {
  var buffer = Buffer.from(bytes);
  return signed ? buffer.readIntBE(0, buffer.length) : buffer.readUIntBE(0, buffer.length);
}
