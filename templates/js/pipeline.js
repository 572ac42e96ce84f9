// What an app holds. The type declarations describe its methods.

const UNIFORM_ALIGNMENT = 256; // the most that a device may ask for
const COUNTERS_START = roundedUp(PARAMETER_BYTES, UNIFORM_ALIGNMENT);

function checkDevice(device) {
  if (typeof device?.createComputePipelineAsync !== "function") {
    throw problem(TypeError, "create takes a GPUDevice, from adapter.requestDevice(requirements)");
  }
  const lacking = [
    ...requirements.requiredFeatures.filter((name) => !device.features.has(name)),
    ...Object.entries(requirements.requiredLimits)
      .filter(([name, least]) => device.limits[name] < least)
      .map(([name, least]) => `a ${name} of ${least} (it has ${device.limits[name]})`),
  ];
  if (lacking.length) {
    throw problem(Error, `the device lacks ${lacking.join(", ")}; get it with adapter.requestDevice(requirements)`);
  }
  for (const name of LANGUAGE_FEATURES) {
    if (!navigator.gpu.wgslLanguageFeatures?.has(name)) throw problem(Error, `this browser's WGSL lacks ${name}`);
  }
}

async function compiled(device, { name, code, entries }) {
  const label = `${NAME}.${name}`;
  const module = device.createShaderModule({ label, code });
  const groupLayout = device.createBindGroupLayout({ label, entries });
  const layout = device.createPipelineLayout({ bindGroupLayouts: [groupLayout] });
  try {
    return { groupLayout, pipeline: await device.createComputePipelineAsync({ label, layout, compute: { module } }) };
  } catch (cause) {
    const { messages } = await module.getCompilationInfo();
    const reason = messages.find(({ type }) => type === "error") ?? cause;
    throw problem(Error, `the device refused kernel '${name}': ${reason.message}`, { cause });
  }
}

/** Objects with one `memory` share the buffer or texture that its largest needs. */
function sharersIn(memories) {
  const groups = new Map();
  for (const memory of memories.values()) {
    groups.set(memory.object.memory, [...(groups.get(memory.object.memory) ?? []), memory]);
  }
  return groups;
}

class Pipeline {
  #device;
  #programs;
  #samplers;
  #settings;
  #memories = new Map(); // by object: its present size, and how to work on it
  #own = new Map(); // by the name of a memory: the pipeline's buffer or texture
  #given = new Map(); // by object: what the app has put in its place
  #patterns = new Map(); // by word: a buffer full of it, since WebGPU clears only buffers, to 0
  #uniforms; // the parameters, and then the counters of each round
  #execution;
  #resizing = Promise.resolve();
  #isDestroyed = false;

  constructor(device, programs) {
    this.#device = device;
    this.#programs = programs;
    this.#samplers = new Map([...SAMPLERS].map(([wrap, sampler]) => [wrap, device.createSampler(sampler)]));
  }

  get params() {
    return this.#settings.values;
  }

  describe(name) {
    const { object, size, byteLength } = this.#memory(name);
    return { size: [...size], byteLength, format: object.format ?? null };
  }

  get(name) {
    const { object } = this.#memory(name);
    return this.#given.get(name) ?? this.#own.get(object.memory);
  }

  use(name, handle) {
    const memory = this.#memory(name);
    if (handle === null) {
      this.#given.delete(name);
    } else if (handle instanceof (memory.object.format ? GPUTexture : GPUBuffer)) {
      this.#given.set(name, handle); // its size is checked when it is needed, as a resize may follow
    } else {
      throw problem(TypeError, `'${name}' takes a ${memory.object.format ? "GPUTexture" : "GPUBuffer"} or null`);
    }
  }

  upload(name, data) {
    const memory = this.#memory(name);
    const bytes = cellsFrom(data, memory);
    memory.write(this.#device.queue, this.#checked(name, "COPY_DST"), bytes);
  }

  uploadImage(name, source) {
    const { object, size } = this.#memory(name);
    if (!/float|unorm/.test(object.format) || object.dimension !== "2d") {
      throw problem(TypeError, `an image needs a 2D texture of floats or unorm8, which '${name}' is not`);
    }
    const width = source?.videoWidth ?? source?.displayWidth ?? source?.naturalWidth ?? source?.width;
    if (width === undefined) {
      const fix = "decode a file with createImageBitmap";
      throw problem(TypeError, `uploadImage takes an image, a canvas or a video, not ${kindOf(source)}; ${fix}`);
    }
    const height = source.videoHeight ?? source.displayHeight ?? source.naturalHeight ?? source.height;
    if (width !== size[0] || height !== size[1]) {
      throw problem(RangeError, `the image is ${width}x${height}, but '${name}' is ${size[0]}x${size[1]}; resize first`);
    }
    const texture = this.#checked(name, "COPY_DST", "RENDER_ATTACHMENT");
    this.#device.queue.copyExternalImageToTexture({ source }, { texture }, size);
  }

  uploadWeights(file) {
    this.#checkAlive();
    const records = weightsFor(file, this.#memories);
    for (const { name } of records) this.#checked(name, "COPY_DST");
    for (const { name, data } of records) this.upload(name, data);
  }

  async download(name) {
    const { object, size } = this.#memory(name);
    const bytes = await this.downloadBytes(name);
    if (object.struct) return readValue({ struct: object.struct, shape: [product(size)] }, bytes);
    if (!globalThis[object.array]) throw problem(Error, `this browser lacks ${object.array}; use downloadBytes`);
    return new globalThis[object.array](bytes.buffer);
  }

  async downloadBytes(name) {
    const memory = this.#memory(name);
    if (!this.#given.has(name) && sharersIn(this.#memories).get(memory.object.memory).length > 1) {
      throw problem(Error, `'${name}' shares its memory with other temps; give it its own with use()`);
    }
    const [bytes, flag] = await Promise.all([this.#read(name), LOOP_FLAG && this.#read(LOOP_FLAG)]);
    if (flag?.some(Boolean)) {
      throw problem(Error, "llvmpipe cut a kernel's loops short, so results are wrong; use a GPU or Mesa 25");
    }
    return bytes;
  }

  run(params) {
    this.#checkAlive();
    const encoder = this.#device.createCommandEncoder({ label: NAME });
    const staged = this.#record(encoder, params);
    this.#device.queue.submit([encoder.finish()]);
    staged?.destroy();
  }

  record(encoder, params) {
    this.#checkAlive();
    if (typeof encoder?.beginComputePass !== "function") {
      throw problem(TypeError, `record takes a GPUCommandEncoder, not ${kindOf(encoder)}`);
    }
    this.#record(encoder, params);
  }

  /** Resizes take effect in the order of their calls. */
  resize(params) {
    const resized = this.#resizing.then(() => this.#resize(params));
    this.#resizing = resized.catch(() => {});
    return resized;
  }

  destroy() {
    this.#isDestroyed = true;
    for (const handle of [...this.#own.values(), ...this.#patterns.values(), this.#uniforms]) handle?.destroy();
    this.#given.clear();
    this.#execution = undefined;
  }

  #checkAlive() {
    if (this.#isDestroyed) throw problem(Error, "this pipeline was destroyed");
  }

  #memory(name) {
    this.#checkAlive();
    if (this.#memories.has(name)) return this.#memories.get(name);
    const known = [...OBJECTS.keys()].filter((each) => OBJECTS.get(each).role !== "temp");
    throw problem(TypeError, `there is no object "${name}"; there are: ${known.join(", ")}`);
  }

  #checked(name, ...usages) {
    if (this.#given.has(name)) this.#memories.get(name).check(this.#given.get(name), usages);
    return this.get(name);
  }

  #read(name) {
    const memory = this.#memories.get(name);
    const encoder = this.#device.createCommandEncoder({ label: NAME });
    const parts = memory.copyOut(this.#device, encoder, this.#checked(name, "COPY_SRC"));
    this.#device.queue.submit([encoder.finish()]);
    return gathered(parts, memory.byteLength);
  }

  #patternOf = (word) => {
    if (!this.#patterns.has(word)) {
      const words = new Uint32Array(PATTERN_BYTES / 4).fill(word);
      this.#patterns.set(word, bufferWith(this.#device, words, GPUBufferUsage.COPY_SRC));
    }
    return this.#patterns.get(word);
  };

  async #resize(params) {
    this.#checkAlive();
    const settings = new Settings(this.#settings?.values ?? defaults, params);
    checkLimits(settings.integers);
    const memories = new Map();
    for (const [name, size] of sizesFor(settings.integers)) {
      memories.set(name, new (OBJECTS.get(name).format ? TextureMemory : BufferMemory)(name, size));
      memories.get(name).checkLimits(this.#device.limits);
    }
    const execution = new Execution(settings, this.#device.limits);
    const changes = ({ name, size }) => size.join() !== this.#memories.get(name)?.size.join();
    const made = await this.#allocated([...sharersIn(memories)].filter(([, group]) => group.some(changes)));
    try {
      this.#checkAlive();
      this.#given = this.#givenWith(made);
    } catch (error) {
      for (const handle of made.values()) handle.destroy();
      throw error;
    }
    for (const [name, handle] of made) {
      this.#own.get(name)?.destroy();
      this.#own.set(name, handle);
    }
    [this.#settings, this.#memories, this.#execution] = [settings, memories, execution];
  }

  /** New memory for these groups of sharers, with state at its starting value. */
  async #allocated(groups) {
    const device = this.#device;
    const made = new Map();
    device.pushErrorScope("out-of-memory");
    for (const [name, group] of groups) {
      const largest = group.reduce((best, each) => (each.byteLength > best.byteLength ? each : best));
      made.set(name, largest.create(device, `${NAME}.${name}`));
    }
    const cause = await device.popErrorScope();
    if (cause) {
      for (const handle of made.values()) handle.destroy();
      throw problem(Error, "the device has too little memory for objects of these sizes", { cause });
    }
    const state = groups.filter(([, [{ object }]]) => object.start);
    if (state.length && !this.#isDestroyed) {
      const encoder = device.createCommandEncoder({ label: NAME });
      for (const [name, [memory]] of state) memory.fill(encoder, made.get(name), memory.object.start, this.#patternOf);
      device.queue.submit([encoder.finish()]);
    }
    return made;
  }

  /** Objects that the app has exchanged for each other stay so when these memories are replaced. */
  #givenWith(made) {
    const given = new Map(this.#given);
    for (const [name, handle] of this.#given) {
      const [owner] = [...this.#own].find(([, own]) => own === handle) ?? [];
      if (owner === undefined) continue;
      if (made.has(owner) !== made.has(OBJECTS.get(name).memory)) {
        throw problem(Error, `'${name}' uses the memory of '${owner}', and only one of them would change its size`);
      }
      given.set(name, made.get(owner) ?? handle);
    }
    return given;
  }

  #executionFor(settings) {
    if (settings.key !== this.#execution.key) {
      checkLimits(settings.integers);
      for (const [name, size] of sizesFor(settings.integers)) {
        if (size.join() !== this.#memories.get(name).size.join()) {
          throw problem(RangeError, `these parameters change the size of '${name}'; resize first`);
        }
      }
      this.#execution = new Execution(settings, this.#device.limits);
    }
    return this.#execution;
  }

  /** Whatever it throws, it throws before it records anything. Gives the buffer that it staged. */
  #record(encoder, params) {
    const settings = params ? new Settings(this.#settings.values, params) : this.#settings;
    const { steps, counters } = this.#executionFor(settings);
    for (const name of this.#given.keys()) this.#checked(name);
    this.#checkApart();
    const staged = this.#recordUniforms(encoder, settings.block, counters);
    for (const [name, memory] of this.#memories) {
      if (memory.object.clear !== undefined) memory.fill(encoder, this.get(name), memory.object.clear, this.#patternOf);
    }
    let pass;
    for (const step of steps) {
      if (step.target) {
        this.#dispatch((pass ??= encoder.beginComputePass({ label: NAME })), step);
      } else {
        pass = pass?.end();
        this.#memories.get(step.to).copy(encoder, this.get(step.from), this.get(step.to));
      }
    }
    pass?.end();
    return staged;
  }

  #checkApart() {
    for (const [name, handle] of this.#given) {
      for (const [other, { role }] of OBJECTS) {
        if (other !== name && this.get(other) === handle && (role !== "in" || OBJECTS.get(name).role !== "in")) {
          throw problem(Error, `'${name}' and '${other}' have the same memory, and one of them is written`);
        }
      }
    }
  }

  /** A copy in the encoder, unlike a write to the queue, keeps apart two records of one submission. */
  #recordUniforms(encoder, block, counters) {
    const bytes = new Uint8Array(COUNTERS_START + counters.length * UNIFORM_ALIGNMENT);
    if (!bytes.length) return undefined;
    bytes.set(block);
    counters.forEach((rounds, index) => {
      const start = COUNTERS_START + index * UNIFORM_ALIGNMENT;
      new Int32Array(bytes.buffer, start).set(rounds.map(Number));
    });
    if (!(this.#uniforms?.size >= bytes.length)) {
      // The old one is not destroyed, since commands that wait to be submitted may use it.
      const usage = GPUBufferUsage.UNIFORM | GPUBufferUsage.COPY_DST;
      this.#uniforms = this.#device.createBuffer({ label: `${NAME}.params`, size: bytes.length, usage });
    }
    const staged = bufferWith(this.#device, bytes, GPUBufferUsage.COPY_SRC);
    encoder.copyBufferToBuffer(staged, 0, this.#uniforms, 0, bytes.length);
    return staged;
  }

  #dispatch(pass, { target, groups, indirect, round }) {
    const { shader } = target.command;
    const offsets = SHADERS[shader].blocks.map((block) =>
      block.holdsCounters ? COUNTERS_START + round * UNIFORM_ALIGNMENT : 0,
    );
    pass.setPipeline(this.#programs[shader].pipeline);
    pass.setBindGroup(0, this.#bindGroup(target), offsets);
    if (indirect) pass.dispatchWorkgroupsIndirect(this.get(indirect), 0);
    else pass.dispatchWorkgroups(...groups);
  }

  /** It is kept on the target, for as long as what it binds stays. */
  #bindGroup(target) {
    const { command, places } = target;
    const handles = [...places.map((name) => this.get(name)), this.#uniforms];
    if (target.handles?.every((handle, index) => handle === handles[index])) return target.group;
    const entries = SHADERS[command.shader].blocks.map(({ binding, size }) => ({
      binding,
      resource: { buffer: this.#uniforms, size },
    }));
    command.bindings.forEach(({ binding, sampler }, index) => {
      entries.push({ binding, resource: this.#memories.get(places[index]).resource(handles[index]) });
      if (sampler) entries.push({ binding: sampler.binding, resource: this.#samplers.get(sampler.wrap) });
    });
    const layout = this.#programs[command.shader].groupLayout;
    target.group = this.#device.createBindGroup({ label: `${NAME}.${command.dispatch}`, layout, entries });
    target.handles = handles;
    return target.group;
  }
}

export async function create(device, params) {
  checkDevice(device);
  check(params);
  const pipeline = new Pipeline(device, await Promise.all(SHADERS.map((shader) => compiled(device, shader))));
  await pipeline.resize(params);
  return pipeline;
}

export function check(params) {
  checkLimits(new Settings(defaults, params).integers);
}
