// From the repository's root:
//
//   gpushade compile examples/web/edges.tmpl -o examples/web/edges.js
//   python3 -m http.server --bind 127.0.0.1 --directory examples/web

const LONGEST_SIDE = 2048; // larger photographs are scaled down, to stay within WebGPU's limits
const OUTPUTS = ["blurred", "edges"]; // objects of edges.tmpl, and the canvases that show them

const element = (id) => document.getElementById(id);

function report(error) {
  element("problem").textContent = error?.message;
  element("problem").hidden = !error;
}

function failing(message) {
  return (cause) => Promise.reject(new Error(message, { cause }));
}

async function findAdapter() {
  if (!isSecureContext) throw new Error("WebGPU is missing: browsers offer it only over HTTPS or from localhost.");
  if (!navigator.gpu) throw new Error("WebGPU is missing from this browser. Try a recent Chrome, Edge, Firefox or Safari.");
  const adapter = await navigator.gpu.requestAdapter();
  if (!adapter) throw new Error("WebGPU is missing: this browser has it turned off, or cannot use this GPU.");
  return adapter;
}

async function decoded(file) {
  const options = { premultiplyAlpha: "none" };
  const image = await createImageBitmap(file, options).catch(failing(`${file.name} is not a picture that this browser can read.`));
  const scale = LONGEST_SIDE / Math.max(image.width, image.height);
  if (scale >= 1) return image;
  const [resizeWidth, resizeHeight] = [image.width, image.height].map((side) => Math.max(1, Math.round(side * scale)));
  return createImageBitmap(image, { ...options, resizeWidth, resizeHeight, resizeQuality: "high" }).finally(() => image.close());
}

async function start() {
  report(null);
  const adapter = await findAdapter();
  const kernels = await import("./edges.js").catch(failing("edges.js is missing: compile it as the top of page.js says."));
  const device = await adapter.requestDevice(kernels.requirements);
  device.addEventListener("uncapturederror", (event) => report(event.error));
  device.lost.then(() => report(new Error("The GPU stopped answering. Reload the page.")));
  const pipeline = await kernels.create(device);
  const context = (name) => element(name).getContext("webgpu");
  for (const name of OUTPUTS) context(name).configure({ device, format: "rgba8unorm", usage: GPUTextureUsage.STORAGE_BINDING });

  function draw() {
    const sigma = element("sigma").valueAsNumber;
    element("amount").value = `${sigma.toFixed(1)} px`;
    if (element("results").hidden) return;
    // The kernels write straight to the canvases.
    for (const name of OUTPUTS) pipeline.use(name, context(name).getCurrentTexture());
    pipeline.run({ sigma, radius: Math.ceil(3 * sigma) });
  }

  async function show(file) {
    const image = await decoded(file);
    const { width, height } = image;
    await pipeline.resize({ W: width, H: height });
    pipeline.uploadImage("photo", image);
    image.close();
    for (const name of OUTPUTS) Object.assign(element(name), { width, height });
    element("hint").hidden = true;
    element("results").hidden = false;
    report(null);
    draw();
  }

  let showing = Promise.resolve(); // one at a time, so that the last one chosen stays
  function choose([file]) {
    if (file) showing = showing.then(() => show(file)).catch(report);
  }

  element("sigma").addEventListener("input", draw);
  element("photo").addEventListener("change", (event) => choose(event.target.files));
  addEventListener("dragover", (event) => event.preventDefault());
  addEventListener("drop", (event) => {
    event.preventDefault();
    choose((element("photo").files = event.dataTransfer.files));
  });
  element("controls").disabled = element("hint").hidden = false;
  draw();
}

start().catch(report);
