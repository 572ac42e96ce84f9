// Values of the kernel file's types. In memory they are tightly packed 32-bit words.

const WORDS = {
  float: { set: "setFloat32", get: "getFloat32", is: "a number" },
  int: { set: "setInt32", get: "getInt32", is: "a 32-bit integer" },
  uint: { set: "setUint32", get: "getUint32", is: "a 32-bit integer that is not negative" },
  bool: { set: "setUint32", get: "getUint32", is: "true or false" },
};

function problem(Kind, message, options) {
  return new Kind(`${NAME}: ${message}`, options);
}

const roundedUp = (size, step) => Math.ceil(size / step) * step;
const product = (numbers) => numbers.reduce((total, number) => total * number, 1);
const isList = (value) => Array.isArray(value) || ArrayBuffer.isView(value);
const flattened = (value) => (isList(value) ? Array.from(value).flatMap(flattened) : [value]);

function fits(base, value) {
  if (base === "bool") return typeof value === "boolean";
  if (typeof value !== "number") return false;
  return base === "float" || value === (base === "int" ? value | 0 : value >>> 0);
}

/** Appends [base, number] for each word of the value, which `path` names in an error. */
function appendWords(words, type, value, path) {
  const items = flattened(value);
  const count = product(type.shape);
  if (items.length !== count) {
    throw problem(TypeError, `${path} takes ${count} values, not ${items.length}`);
  }
  items.forEach((item, index) => {
    const place = type.shape.length ? `${path}[${index}]` : path;
    if (type.struct) {
      for (const [name, member] of STRUCTS.get(type.struct)) {
        if (item?.[name] === undefined) throw problem(TypeError, `${place} lacks ${name}`);
        appendWords(words, member, item[name], `${place}.${name}`);
      }
    } else if (fits(type.base, item)) {
      words.push([type.base, Number(item)]);
    } else {
      const found = typeof item === "string" ? `the string "${item}"` : String(item);
      throw problem(TypeError, `${place} must be ${WORDS[type.base].is}, not ${found}`);
    }
  });
  return words;
}

/** `offsetOf` gives the place of each word from its index. */
function writeWords(bytes, words, offsetOf) {
  const view = new DataView(bytes.buffer);
  words.forEach(([base, number], index) => view[WORDS[base].set](offsetOf(index), number, true));
  return bytes;
}

function readValue(type, bytes) {
  const view = new DataView(bytes.buffer);
  let offset = -4;
  const read = (type, depth) => {
    if (depth < type.shape.length) {
      return Array.from({ length: type.shape[depth] }, () => read(type, depth + 1));
    }
    if (type.struct) {
      const members = [...STRUCTS.get(type.struct)];
      return Object.fromEntries(members.map(([name, member]) => [name, read(member, 0)]));
    }
    const number = view[WORDS[type.base].get]((offset += 4), true);
    return type.base === "bool" ? number !== 0 : number;
  };
  return read(type, 0);
}

function deeplyFrozen(value) {
  if (typeof value === "object") Object.values(value).forEach(deeplyFrozen);
  return Object.freeze(value);
}

/** All the parameters' values, checked and copied, in the forms that their users need. */
class Settings {
  block = new Uint8Array(PARAMETER_BYTES); // as shaders read them
  integers = Object.create(null); // as formulas do

  constructor(earlier, given) {
    given ??= {};
    if (kindOf(given) !== "Object") throw problem(TypeError, `parameters come as { name: value }, not as ${kindOf(given)}`);
    for (const name of Object.keys(given)) {
      if (!PARAMETERS.has(name)) {
        const known = [...PARAMETERS.keys()].join(", ") || "none";
        throw problem(TypeError, `there is no parameter "${name}"; those not baked in are: ${known}`);
      }
    }
    // A class's getters count, but not what all objects inherit, such as `constructor`.
    const valueIn = (values, name) => (name in {} && !Object.hasOwn(values, name) ? undefined : values[name]);
    const values = [...PARAMETERS].map(([name, { type, offset, rows, stride, inFormulas }]) => {
      const value = [given, earlier].map((each) => valueIn(each, name)).find((each) => each !== undefined);
      if (value === undefined) throw problem(TypeError, `the parameter ${name} needs a value`);
      const words = appendWords([], type, value, name);
      writeWords(this.block, words, (i) => offset + Math.floor(i / rows) * stride + (i % rows) * 4);
      if (inFormulas) {
        const integers = words.map(([base, number]) => (base === "float" ? 0n : BigInt(number)));
        this.integers[name] = integers.length === 1 ? integers[0] : integers;
      }
      return [name, type.struct || type.shape.length ? copyOf(type, words) : value];
    });
    this.values = deeplyFrozen(Object.fromEntries(values));
    this.key = Object.values(this.integers).join(); // equal where all sizes and counts are
  }
}

const packed = (words) => writeWords(new Uint8Array(4 * words.length), words, (i) => 4 * i);
const copyOf = (type, words) => readValue(type, packed(words));
