// The matrix's workloads. Each takes one argument, which workloads_matrix.go builds in two sizes.

var ACCESS_LINE = /^(\S+) \S+ \S+ \[([^\]]+)\] "(\w+) ([^ ?"]+)[^"]*" (\d{3}) (\d+)$/;

// text: reads an access log with regular expressions, and masks its addresses.
function text(input) {
  var failed = [];
  var bytes = 0;
  input.log.split("\n").forEach(function (line) {
    var match = ACCESS_LINE.exec(line);
    bytes += Number(match[6]);
    if (match[5] >= "400") failed.push(match[3] + " " + match[4].replace(/\/\d+/g, "/:id"));
  });
  return { bytes: bytes, failed: failed, masked: input.log.replace(/^(\d+\.\d+)\.\d+\.\d+/gm, "$1.x.x") };
}

// unicode: tidies names in several alphabets.
function unicode(input) {
  var characters = 0;
  var names = input.names.map(function (name) {
    characters += Array.from(name).length;
    return name.trim().split(" ").reverse().join(", ").toUpperCase();
  });
  return { characters: characters, names: names };
}

// numbers: smooths a series of samples.
function numbers(input) {
  var level = input.samples[0];
  var peak = level;
  var smoothed = input.samples.map(function (sample) {
    peak = Math.max(peak, sample);
    level += input.weight * (sample - level);
    return Math.round(level * 1000) / 1000;
  });
  return { peak: peak, smoothed: smoothed };
}

// wide: renames and scales every field of a flat record.
function wide(input) {
  var fields = {};
  Object.keys(input.fields).forEach(function (key) {
    fields[input.prefix + key] = input.fields[key] * 2;
  });
  return { prefix: "", fields: fields };
}

// deep: totals a chain of nested parts.
function deep(part) {
  if (!part.child) return { name: part.name, cost: part.cost };
  var child = deep(part.child);
  return { name: part.name, cost: part.cost + child.cost, child: child };
}

// binary: descrambles a frame and sums it. Where bytes cannot cross, they come and go as an array.
function binary(frame) {
  var data = Array.isArray(frame) ? [] : new Uint8Array(frame.length);
  var a = 1, b = 0;
  for (var i = 0; i < frame.length; i++) {
    data[i] = frame[i] ^ (i * 31 & 255);
    a = (a + data[i]) % 65521;
    b = (b + a) % 65521;
  }
  return { checksum: b * 65536 + a, data: data };
}

// awaits: prices a basket through async helpers.
async function awaits(basket) {
  async function price(item) {
    var cents = await Promise.resolve(item.cents);
    return cents * item.count;
  }
  var amounts = await Promise.all(basket.items.map(price));
  return { amounts: amounts, total: amounts.reduce((sum, amount) => sum + amount, 0) };
}

// logs: prices a basket, and logs each item.
function logs(basket) {
  var total = 0;
  var amounts = basket.items.map(function (item) {
    console.log("priced", item.sku, item.count);
    total += item.cents * item.count;
    return item.cents * item.count;
  });
  return { amounts: amounts, total: total };
}

// throws: validates a basket whose last item is bad.
function throws(basket) {
  basket.items.forEach(function (item) {
    if (!/^[A-Z]{2}-\d+$/.test(item.sku)) throw new TypeError("bad SKU " + item.sku);
    if (item.count < 1) throw new RangeError("count must be positive");
  });
}
