// An object's buffer or texture. Each class has the same methods.

const PATTERN_BYTES = 1 << 20;
const DOWNLOAD_BYTES = 1 << 26; // the most in one mapped buffer
const ROW_ALIGNMENT = 256; // of a texture's rows in a buffer

const usageOf = (flags, names) => names.reduce((usage, name) => usage | flags[name], 0);

function bufferWith(device, data, usage) {
  const buffer = device.createBuffer({ size: data.byteLength, usage, mappedAtCreation: true });
  new data.constructor(buffer.getMappedRange()).set(data);
  buffer.unmap();
  return buffer;
}

function readableBuffer(device, size) {
  return device.createBuffer({ size, usage: GPUBufferUsage.MAP_READ | GPUBufferUsage.COPY_DST });
}

class Memory {
  constructor(name, size) {
    this.name = name;
    this.object = OBJECTS.get(name);
    this.size = size;
    this.byteLength = product(size) * this.object.cellBytes;
  }

  /** Throws unless `handle` can be this object, with these further usages. */
  check(handle, usages) {
    const lacks = (usage) => !(handle.usage & this.flags[usage]);
    const lacking = [...new Set([...this.object.usages, ...usages])].filter(lacks);
    const reason = this.mismatch(handle) || (lacking.length && `lacks the usage ${lacking.join(" | ")}`);
    if (reason) throw problem(TypeError, `what was given for '${this.name}' ${reason}`);
  }
}

class BufferMemory extends Memory {
  flags = GPUBufferUsage;
  boundBytes = roundedUp(this.byteLength, BUFFER_ALIGNMENT);

  checkLimits(limits) {
    for (const limit of ["maxStorageBufferBindingSize", "maxBufferSize"]) {
      checkDeviceLimit(limits, limit, this.boundBytes, `the size of '${this.name}' in bytes`);
    }
  }

  create(device, label) {
    const usages = ["STORAGE", "INDIRECT", "VERTEX", "INDEX", "COPY_SRC", "COPY_DST"];
    return device.createBuffer({ label, size: this.boundBytes, usage: usageOf(this.flags, usages) });
  }

  mismatch(buffer) {
    if (!(buffer instanceof GPUBuffer)) return "is not a GPUBuffer";
    if (buffer.size < this.boundBytes) return `has ${buffer.size} bytes, and needs ${this.boundBytes}`;
    return buffer.mapState === "unmapped" ? "" : "is mapped";
  }

  resource(buffer) {
    return { buffer, size: this.boundBytes };
  }

  write(queue, buffer, bytes) {
    const whole = bytes.length - (bytes.length % 4);
    queue.writeBuffer(buffer, 0, bytes, 0, whole);
    if (whole < bytes.length) {
      queue.writeBuffer(buffer, whole, Uint8Array.from({ length: 4 }, (_, i) => bytes[whole + i] ?? 0));
    }
  }

  /** Gives the parts that will have its bytes: each a buffer of rows, `stride` apart. */
  copyOut(device, encoder, source) {
    const stride = roundedUp(this.byteLength, 4);
    const buffer = readableBuffer(device, stride);
    encoder.copyBufferToBuffer(source, 0, buffer, 0, stride);
    return [{ buffer, stride, rowBytes: this.byteLength }];
  }

  fill(encoder, buffer, word, patternOf) {
    if (word === 0) return encoder.clearBuffer(buffer, 0, this.boundBytes);
    for (let at = 0; at < this.boundBytes; at += PATTERN_BYTES) {
      const bytes = Math.min(PATTERN_BYTES, this.boundBytes - at);
      encoder.copyBufferToBuffer(patternOf(word), 0, buffer, at, bytes);
    }
  }

  copy(encoder, source, target) {
    encoder.copyBufferToBuffer(source, 0, target, 0, this.boundBytes);
  }
}

class TextureMemory extends Memory {
  flags = GPUTextureUsage;
  rowBytes = this.size[0] * this.object.cellBytes;
  stride = roundedUp(this.rowBytes, ROW_ALIGNMENT);

  checkLimits(limits) {
    const [width, height, layers] = this.size;
    checkDeviceLimit(limits, "maxTextureDimension2D", Math.max(width, height), `a side of '${this.name}'`);
    checkDeviceLimit(limits, "maxTextureArrayLayers", layers, `the depth of '${this.name}'`);
  }

  create(device, label) {
    const { format, dimension } = this.object;
    // An image can be uploaded only to what can be drawn to.
    const usages = ["TEXTURE_BINDING", "RENDER_ATTACHMENT", "COPY_SRC", "COPY_DST"];
    if (/^rgba|32/.test(format)) usages.push("STORAGE_BINDING"); // the formats that shaders can write
    const usage = usageOf(this.flags, usages);
    return device.createTexture({ label, size: this.size, format, usage, textureBindingViewDimension: dimension });
  }

  mismatch(texture) {
    if (!(texture instanceof GPUTexture)) return "is not a GPUTexture";
    if (texture.dimension !== "2d" || texture.sampleCount !== 1) return "must be 2d, with one sample";
    const found = `${texture.format} of ${texture.width}x${texture.height}x${texture.depthOrArrayLayers}`;
    const due = `${this.object.format} of ${this.size.join("x")}`;
    return found === due ? "" : `is ${found}, not ${due}`;
  }

  resource(texture) {
    return texture.createView({ dimension: this.object.dimension, mipLevelCount: 1 });
  }

  write(queue, texture, bytes) {
    const layout = { bytesPerRow: this.rowBytes, rowsPerImage: this.size[1] };
    queue.writeTexture({ texture }, bytes, layout, this.size);
  }

  /** Whole layers or whole rows, of at most so many bytes in a buffer. */
  *#regions(mostBytes) {
    const [width, height, layers] = this.size;
    const step = Math.floor(mostBytes / this.stride);
    const rowsAtOnce = Math.min(height, step);
    const layersAtOnce = Math.max(1, Math.floor(step / height));
    for (let z = 0; z < layers; z += layersAtOnce) {
      for (let y = 0; y < height; y += rowsAtOnce) {
        const size = [width, Math.min(rowsAtOnce, height - y), Math.min(layersAtOnce, layers - z)];
        yield { origin: [0, y, z], size, layout: { bytesPerRow: this.stride, rowsPerImage: size[1] } };
      }
    }
  }

  copyOut(device, encoder, texture) {
    return Array.from(this.#regions(DOWNLOAD_BYTES), ({ origin, size, layout }) => {
      const buffer = readableBuffer(device, this.stride * size[1] * size[2]);
      encoder.copyTextureToBuffer({ texture, origin }, { buffer, ...layout }, size);
      return { buffer, stride: this.stride, rowBytes: this.rowBytes };
    });
  }

  fill(encoder, texture, word, patternOf) {
    for (const { origin, size, layout } of this.#regions(PATTERN_BYTES)) {
      encoder.copyBufferToTexture({ buffer: patternOf(word), ...layout }, { texture, origin }, size);
    }
  }

  copy(encoder, source, target) {
    encoder.copyTextureToTexture({ texture: source }, { texture: target }, this.size);
  }
}

/** Waits for the parts from `copyOut`, and joins their rows. */
async function gathered(parts, byteLength) {
  try {
    await Promise.all(parts.map(({ buffer }) => buffer.mapAsync(GPUMapMode.READ)));
    const bytes = new Uint8Array(byteLength);
    let end = 0;
    for (const { buffer, stride, rowBytes } of parts) {
      const mapped = new Uint8Array(buffer.getMappedRange());
      for (let at = 0; at < mapped.length; at += stride, end += rowBytes) {
        bytes.set(mapped.subarray(at, at + rowBytes), end);
      }
    }
    return bytes;
  } finally {
    for (const { buffer } of parts) buffer.destroy();
  }
}

const kindOf = (data) => Object.prototype.toString.call(data).slice("[object ".length, -1);

/** A view of an ArrayBuffer or of any view of one; else undefined. */
function bytesOf(data) {
  if (ArrayBuffer.isView(data)) return new Uint8Array(data.buffer, data.byteOffset, data.byteLength);
  return kindOf(data).endsWith("ArrayBuffer") ? new Uint8Array(data) : undefined;
}

/** The bytes to upload for what an app gave. */
function cellsFrom(data, { name, object, size, byteLength }) {
  if (object.struct && Array.isArray(data)) {
    return packed(appendWords([], { struct: object.struct, shape: [product(size)] }, data, name));
  }
  const isHalf = object.array === "Float16Array";
  const raw = ["ArrayBuffer", "SharedArrayBuffer", "DataView", "Uint8Array", "Uint8ClampedArray"];
  if (![object.array, ...raw, ...(isHalf ? ["Float32Array", "Uint16Array"] : [])].includes(kindOf(data))) {
    const due = object.struct ? "an array of structs" : object.array;
    throw problem(TypeError, `'${name}' takes ${due} or bytes, not ${kindOf(data)}`);
  }
  const bytes = bytesOf(isHalf && kindOf(data) === "Float32Array" ? new Float16Array(data) : data);
  if (bytes.length !== byteLength) {
    const due = `${size.join("x")} cells of ${object.element} are ${byteLength} bytes`;
    throw problem(RangeError, `'${name}' was given ${bytes.length} bytes, but its ${due}`);
  }
  return bytes;
}
