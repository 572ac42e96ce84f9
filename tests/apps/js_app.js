// Uses the module of js_app.tmpl as an app would. Each export is a test, and gets a new pipeline.
import * as kernels from "./kernels.js";

const { STORAGE, COPY_SRC, COPY_DST } = GPUBufferUsage;
const ONE_TO_FIVE = Float32Array.of(1, 2, 3, 4, 5);

function equal(found, expected) {
  const [a, b] = [found, expected].map((each) => JSON.stringify(ArrayBuffer.isView(each) ? [...each] : each));
  if (a !== b) throw new Error(`${a} is not ${b}`);
}

async function refused(action, fragment) {
  const error = await Promise.resolve().then(action).then(() => null, (thrown) => thrown);
  if (!error?.message.includes(fragment)) throw new Error(`"${error}" lacks "${fragment}"`);
}

export async function parameters_of_every_shape(pipeline) {
  pipeline.upload("table", Float32Array.of(0, 0, 0.5));
  pipeline.run();
  equal(await pipeline.download("seen"), [-1, 3, -1, 1, 0.5, 3]);
  const scene = structuredClone(kernels.defaults.scene);
  scene.lights[1] = { colour: Float32Array.of(0, 0, 8), on: true };
  pipeline.run({ turn: [1, 2, 3, 4], taps: Float64Array.of(0, 0, 9), scene, constructor: 2 ** 31, rounds: 1000 });
  equal(await pipeline.download("seen"), [3, 9, 8, 2 ** 31, 0.5, 500500]);
  pipeline.run({ turn: [[1, 2], [5, 4]], rounds: 0 });
  equal(await pipeline.download("seen"), [5, 3, -1, 1, 0.5, 0]);
  pipeline.run(new (class { get rounds() { return 4; } })());
  equal(await pipeline.download("seen"), [-1, 3, -1, 1, 0.5, 10]);
  equal(pipeline.params, kernels.defaults);
}

export async function wrong_parameters_change_nothing(pipeline) {
  await refused(() => pipeline.run({ gian: 1 }), 'there is no parameter "gian"');
  await refused(() => pipeline.run({ gain: "2" }), 'gain must be a number, not the string "2"');
  await refused(() => pipeline.run({ gain: null }), "gain must be a number, not null");
  await refused(() => pipeline.run(new Map([["gain", 1]])), "{ name: value }, not as Map");
  await refused(() => pipeline.record({ gain: 1 }), "record takes a GPUCommandEncoder");
  await refused(() => pipeline.run({ rounds: 1.5 }), "rounds must be a 32-bit integer");
  await refused(() => pipeline.run({ constructor: -1 }), "not negative");
  await refused(() => pipeline.run({ taps: [1, 2] }), "taps takes 3 values, not 2");
  await refused(() => pipeline.run({ scene: { lights: [{}, {}] } }), "scene.lights[0] lacks colour");
  await refused(() => pipeline.run({ rounds: -1 }), "is -1, and must be 0 to");
  await refused(() => pipeline.run({ rounds: 2e9 }), "maxBufferSize");
  await refused(() => pipeline.run({ N: 6 }), "change the size of 'src'; resize first");
  await refused(() => kernels.check({ N: 2 ** 26 }), "the size of 'src' in bytes is 268435456");
  equal(await pipeline.download("frames"), [7]);
}

export async function transfers(pipeline) {
  pipeline.upload("src", new Float32Array([9, ...ONE_TO_FIVE]).subarray(1));
  pipeline.upload("lights", [{ colour: [1, 2, 3], on: -1 }, { colour: [4, 5, 6], on: 0 }]);
  pipeline.upload("table", Float16Array.of(1, 2, 3));
  pipeline.run();
  const before = pipeline.download("dst");
  pipeline.run({ gain: 3 });
  equal(await before, [2, 4, 6, 8, 10]);
  equal(await pipeline.download("lights"), [{ colour: [1, 2, 3], on: -1 }, { colour: [4, 7, 6], on: 0 }]);
  equal(await pipeline.download("table"), [1, 2, 3]);
  equal(await pipeline.download("bytes"), [1, 9, 9]);
  equal(pipeline.describe("image"), { size: [4, 2, 1], byteLength: 32, format: "rgba8unorm" });
  await refused(() => pipeline.upload("src", new Int32Array(5)), "takes Float32Array or bytes, not Int32Array");
  await refused(() => pipeline.upload("src", new Float32Array(4)), "was given 16 bytes");
  await refused(() => pipeline.download("toString"), 'there is no object "toString"');
}

export async function an_image_is_filtered(pipeline) {
  const pixels = Uint8ClampedArray.from({ length: 32 }, (_, i) => (i % 4 === 3 ? 255 : 8 * i));
  pipeline.uploadImage("image", await createImageBitmap(new ImageData(pixels, 4)));
  pipeline.run();
  const reds = (await pipeline.download("filtered")).filter((_, i) => i % 4 === 0);
  equal(reds.map((red) => Math.round(red * 255)), [16, 48, 80, 96, 144, 176, 208, 224]);
  await refused(() => pipeline.uploadImage("image", new ImageData(3, 3)), "the image is 3x3");
  await refused(() => pipeline.uploadImage("image", new Blob()), "not Blob; decode a file with createImageBitmap");
  await refused(() => pipeline.uploadImage("src", new ImageData(5, 1)), "needs a 2D texture");
}

export async function two_records_in_one_submission_keep_their_parameters(pipeline, device) {
  const kept = device.createBuffer({ size: 32, usage: STORAGE | COPY_SRC });
  const encoder = device.createCommandEncoder();
  pipeline.upload("src", ONE_TO_FIVE);
  pipeline.use("dst", kept);
  pipeline.record(encoder, { gain: 10 });
  pipeline.use("dst", null);
  pipeline.record(encoder, { gain: 100, rounds: 50 });
  equal(await pipeline.download("frames"), [7]);
  device.queue.submit([encoder.finish()]);
  equal(await pipeline.download("dst"), [100, 200, 300, 400, 500]);
  pipeline.use("dst", kept);
  equal(await pipeline.download("dst"), [10, 20, 30, 40, 50]);
  equal(await pipeline.download("frames"), [9]);
}

export async function the_apps_objects_are_checked(pipeline, device) {
  const runWith = (name, handle) => () => {
    pipeline.use(name, handle);
    try {
      pipeline.run();
    } finally {
      pipeline.use(name, null);
    }
  };
  const texture = (format, usage) => device.createTexture({ size: [4, 2], format, usage });
  await refused(runWith("dst", device.createBuffer({ size: 20, usage: STORAGE })), "has 20 bytes, and needs 32");
  await refused(runWith("bytes", device.createBuffer({ size: 16, usage: STORAGE })), "lacks the usage COPY_DST");
  await refused(runWith("dst", device.createBuffer({ size: 32, usage: STORAGE, mappedAtCreation: true })), "is mapped");
  await refused(runWith("dst", pipeline.get("src")), "have the same memory");
  await refused(runWith("dst", pipeline.get("image")), "takes a GPUBuffer");
  await refused(runWith("filtered", texture("r32float", GPUTextureUsage.STORAGE_BINDING)), "is r32float of 4x2x1, not rgba32float");
  await refused(runWith("filtered", texture("rgba32float", GPUTextureUsage.COPY_SRC)), "lacks the usage STORAGE_BINDING");
  equal(await pipeline.download("frames"), [7]);
}

export async function resizing_compiles_nothing_and_keeps_what_it_can(pipeline, device) {
  device.createShaderModule = device.createComputePipelineAsync = undefined;
  pipeline.upload("table", Float32Array.of(1, 2, 3));
  pipeline.upload("src", ONE_TO_FIVE);
  pipeline.run();
  await refused(() => pipeline.resize({ N: 0 }), "is 0, and must be 1 to");
  equal(await pipeline.download("dst"), [2, 4, 6, 8, 10]);
  await Promise.all([pipeline.resize({ N: 1000, gain: 3 }), pipeline.resize({ N: 300 })]);
  equal(await pipeline.download("src"), new Float32Array(300));
  const ramp = Float32Array.from({ length: 300 }, (_, i) => i);
  pipeline.upload("src", ramp);
  pipeline.run();
  equal(await pipeline.download("dst"), ramp.map((x) => 3 * x));
  equal(await pipeline.download("table"), [1, 2, 3]);
  equal(await pipeline.download("frames"), [9]);
}

export async function exchanged_objects_stay_so(pipeline) {
  const [src, dst] = [pipeline.get("src"), pipeline.get("dst")];
  pipeline.use("src", dst);
  pipeline.use("dst", src);
  await pipeline.resize({ N: 2 });
  pipeline.upload("src", Float32Array.of(1, 2));
  pipeline.run();
  pipeline.use("src", null);
  equal(await pipeline.download("src"), [2, 4]);
  pipeline.use("dst", pipeline.get("seen"));
  await refused(() => pipeline.resize({ N: 3 }), "only one of them would change its size");
  equal(pipeline.params.N, 2);
}

export async function temps_share_memory(pipeline, device) {
  equal(pipeline.get("first") === pipeline.get("third"), true);
  await refused(() => pipeline.download("first"), "shares its memory");
  pipeline.use("first", device.createBuffer({ size: 32, usage: STORAGE | COPY_SRC }));
  pipeline.upload("src", ONE_TO_FIVE);
  pipeline.run();
  equal(await pipeline.download("first"), [10, 8, 6, 4, 2]);
}

export async function weights(pipeline) {
  const load = async (name) => new Uint8Array(await (await fetch(name)).arrayBuffer());
  const file = await load("weights.bin");
  await refused(() => pipeline.uploadWeights(file.subarray(0, -16)), "and was written with");
  await refused(() => pipeline.uploadWeights(file.with(-20, 1)), "its checksum is wrong");
  await refused(async () => pipeline.uploadWeights(await load("kernels.js")), "is not from `gpushade pack`");
  await refused(async () => pipeline.uploadWeights(await load("half.bin")), "has cells of float16_t, not float");
  await pipeline.resize({ N: 4 });
  await refused(() => pipeline.uploadWeights(file), "their 'src' is 5x1x1, not 4x1x1");
  equal(await pipeline.download("table"), [0, 0, 0]);
  await pipeline.resize({ N: 5 });
  pipeline.uploadWeights(new Uint8Array([0, ...file]).subarray(1));
  equal(await pipeline.download("src"), ONE_TO_FIVE);
  equal(await pipeline.download("table"), [7, 8, 9]);
}

export async function destroying_spares_the_apps_objects(pipeline, device) {
  const mine = device.createBuffer({ size: 32, usage: STORAGE | COPY_DST });
  pipeline.use("src", mine);
  pipeline.run();
  const resizing = pipeline.resize({ N: 3 });
  pipeline.destroy();
  pipeline.destroy();
  await refused(() => resizing, "was destroyed");
  await refused(() => pipeline.run(), "was destroyed");
  device.queue.writeBuffer(mine, 0, ONE_TO_FIVE);
  await refused(() => kernels.create(navigator.gpu), "create takes a GPUDevice");
}
