// The file that `gpushade pack` writes.

const WEIGHTS = { magic: "GPUSHADE", format: 1, headBytes: 32, recordBytes: 24, alignment: 16 };

function adler32(bytes) {
  const modulus = 65521;
  const run = 2048; // the sums stay small integers for so many bytes
  let low = 1;
  let high = 0;
  for (let start = 0; start < bytes.length; start += run) {
    const end = Math.min(start + run, bytes.length);
    for (let at = start; at < end; at++) high += low += bytes[at];
    low %= modulus;
    high %= modulus;
  }
  return high * 65536 + low;
}

function weightRecords(file) {
  const bytes = bytesOf(file);
  if (!bytes) throw problem(TypeError, `the weights must be an ArrayBuffer or a view of one, not ${kindOf(file)}`);
  const view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
  const refusal = (reason) => problem(Error, `the weights file ${reason}`);
  const word = (offset) => view.getUint32(offset, true);
  let at = 0;
  const take = (length) => {
    if (length > bytes.length - at) throw refusal("is damaged: a record runs past its end");
    return bytes.subarray(at, (at += length));
  };
  const text = (length) => new TextDecoder().decode(take(length).slice());
  const align = () => take(roundedUp(at, WEIGHTS.alignment) - at);

  if (bytes.length < WEIGHTS.headBytes || text(WEIGHTS.magic.length) !== WEIGHTS.magic) {
    throw refusal("is not from `gpushade pack`");
  }
  if (word(8) !== WEIGHTS.format) throw refusal(`has format ${word(8)}, not ${WEIGHTS.format}`);
  const length = Number(view.getBigUint64(16, true));
  if (length !== bytes.length) throw refusal(`has ${bytes.length} bytes, and was written with ${length}`);
  if (adler32(bytes.subarray(WEIGHTS.headBytes)) !== word(12)) throw refusal("is damaged: its checksum is wrong");

  const records = [];
  for (at = WEIGHTS.headBytes; at < bytes.length; align()) {
    const start = at;
    take(WEIGHTS.recordBytes);
    const [nameBytes, elementBytes, cellBytes, ...size] = [0, 4, 8, 12, 16, 20].map((i) => word(start + i));
    const [name, element] = [text(nameBytes), text(elementBytes)];
    align();
    records.push({ name, element, cellBytes, size, data: take(product(size) * cellBytes) });
  }
  return records;
}

/** The file's records that have data, once all of it is known to fit these memories. */
function weightsFor(file, memories) {
  const mismatch = (reason) => problem(Error, `the weights were packed for something else: ${reason}`);
  const records = weightRecords(file);
  const inputs = new Set([...OBJECTS.keys()].filter((name) => OBJECTS.get(name).role.startsWith("in")));
  for (const { name, element, cellBytes, size, data } of records) {
    if (!inputs.delete(name)) throw mismatch(`they have '${name}', which is no input here`);
    const { object, size: due } = memories.get(name);
    if (!data.length) continue; // it is left to the app
    if (element !== object.element || cellBytes !== object.cellBytes) {
      throw mismatch(`their '${name}' has cells of ${element}, not ${object.element}`);
    }
    if (size.join() !== due.join()) throw mismatch(`their '${name}' is ${size.join("x")}, not ${due.join("x")}`);
  }
  for (const name of inputs) throw mismatch(`they lack the input '${name}'`);
  return records.filter(({ data }) => data.length);
}
