// Decodes pondear's LoRaWAN payloads on The Things Stack and ChirpStack. It is ECMAScript 5.1.
// `pondear node decoder MODEL...` prints it with the models' labels filled in.
var MODELS = {};

var PORT = 8;
var FLAGS = ["no_microphone", "silent", "stalled", "resting", "clock_unset", "disk_full", "no_model"];
var FIGURES = ["clipped", "lag_ms", "dropped_s", "queued", "lost", "interval_s"];
var MAGNITUDES = [0, 1, 100, 10000];

function readDetection(b) {
  return { age: (b[0] << 16) | (b[1] << 8) | b[2], label_index: b[3], confidence: Math.round(b[4] / 0.255) / 1000 };
}

function flagNames(flags) {
  return FLAGS.filter(function (name, bit) { return (flags >> bit) & 1; });
}

function readHeartbeat1(b) {
  var record = {
    age: 0,
    flags: flagNames(b[0]),
    noise_floor: b[1] === 255 ? null : 0 - b[1],
    battery_mv: null,
    listened_s: null
  };
  FIGURES.forEach(function (name, i) {
    record[name] = (1 << ((b[2 + (i >> 1)] >> (i % 2 ? 0 : 4)) & 15)) - 1;
  });
  return record;
}

function readHeartbeat2(b) {
  var bits = (b[0] << 16) | (b[1] << 8) | b[2], floor = (bits >> 13) & 31;
  var millivolts = b[3] <= 200 ? 1000 + 20 * b[3] : 5000 + 200 * (b[3] - 200);
  var seconds = b[4] < 16 ? b[4] : (16 + (b[4] & 15)) << ((b[4] >> 4) - 1);
  var record = {
    age: 0,
    flags: flagNames((bits >> 18) | (floor === 31 ? 64 : 0)),
    noise_floor: floor < 30 ? -15 - 3 * floor : null,
    interval_s: (256 << (bits & 7)) - 1,
    battery_mv: b[3] ? millivolts : null,
    listened_s: b[4] === 255 ? null : seconds
  };
  FIGURES.slice(0, 5).forEach(function (name, i) {
    record[name] = MAGNITUDES[(bits >> (11 - 2 * i)) & 3];
  });
  return record;
}

function readCount(b) {
  var unit = 16 << (3 * ((b[2] >> 2) & 3));
  var start = ((b[2] & 3) << 7) | (b[3] >> 1);
  var end = ((b[3] & 1) << 8) | b[4];
  var detections = (b[1] << 4) | (b[2] >> 4);
  if (start <= end || !detections) return null;
  return { age: start * unit, label_index: b[0], detections: detections, duration: (start - end) * unit };
}

// Each kind's name, and its reader in formats 1 and 2.
var KINDS = {
  4: ["detections", readDetection, readDetection],
  5: ["heartbeats", readHeartbeat1, readHeartbeat2],
  6: ["counts", readCount, readCount]
};

// A label is named only by the one model whose id begins with the packet's digits.
function labelsOf(model) {
  var ids = Object.keys(MODELS).filter(function (id) { return id.indexOf(model) === 0; });
  return ids.length === 1 ? MODELS[ids[0]] : null;
}

function decodeUplink(input) {
  var b = input.bytes, format = b[0] >> 4, kind = KINDS[b[0] & 7], records = [], warnings = [];
  if (input.fPort !== PORT) return { errors: ["pondear sends on port " + PORT + ", not " + input.fPort] };
  if (format !== 1 && format !== 2) return { errors: ["this decoder reads packet formats 1 and 2 only"] };
  if (!kind || b.length < 11 || (b.length - 6) % 5) return { errors: ["not a short pondear packet"] };

  var data = {
    model: (0x100000 | (b[1] << 12) | (b[2] << 4) | (b[3] >> 4)).toString(16).slice(1),
    boot: b[5],
    exact: !(b[0] & 8)
  };
  var labels = labelsOf(data.model), sequence = ((b[3] & 15) << 8) | b[4];
  var received = input.recvTime ? new Date(input.recvTime).getTime() : NaN;
  for (var at = 6; at < b.length; at += 5) {
    var record = kind[format]([b[at], b[at + 1], b[at + 2], b[at + 3], b[at + 4]]);
    if (!record) return { errors: ["the packet holds an empty count"] };
    record.sequence = sequence++ % 4096;
    if (received) record.time = new Date(received - 1000 * record.age).toISOString();
    if (labels && record.label_index < labels.length) record.label = labels[record.label_index];
    records.push(record);
  }
  if (!labels) warnings.push("model " + data.model + " is unknown to this decoder, so labels are not named");
  data[kind[0]] = records;
  return { data: data, warnings: warnings };
}
