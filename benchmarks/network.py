"""examples/resnet18.tmpl beside PyTorch: results and time. Needs torch, timm and scikit-image.

python benchmarks/network.py [model.safetensors | --random-weights] [--device D] [--half]
"""

import argparse
import statistics
import time

import numpy as np
import operations  # puts the examples on the path
import resnet18
import timm
import torch
import torch._inductor.config
from PIL import Image, ImageOps
from safetensors.numpy import load_file
from skimage import data

import shaderc_tool as gs
from shaderc_tool.tuning.stopwatch import Stopwatch

PLACE = "cuda" if torch.cuda.is_available() else "cpu"


def random_weights():
    """Seeded. The time does not depend on the weights' values."""
    torch.manual_seed(0)
    # By default timm zeroes each block's last gain, which would hide the block from the comparison.
    model = timm.create_model("resnet18", zero_init_last=False)
    for _ in range(20):
        model(torch.randn(4, 3, 64, 64))  # in training mode, this fits the normalisations
    return {name: value.numpy() for name, value in model.state_dict().items()}


class Classifier(torch.nn.Module):
    """From a photograph's bytes to logits, as the kernel file goes."""

    def __init__(self, weights):
        super().__init__()
        self.network = timm.create_model("resnet18")
        self.network.load_state_dict({k: torch.from_numpy(value) for k, value in weights.items()})
        self.register_buffer("mean", torch.tensor([0.485, 0.456, 0.406]).view(3, 1, 1))
        self.register_buffer("deviation", torch.tensor([0.229, 0.224, 0.225]).view(3, 1, 1))

    def forward(self, batch):
        return self.network(
            ((batch / 255 - self.mean) / self.deviation).to(self.mean.dtype)
        ).float()


def in_cuda_graph(model, batch):
    """A function that replays the model on whatever `batch` then holds."""
    # Compiling and autotuning cannot be captured, so they happen first, on a side stream.
    stream = torch.cuda.Stream()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        for _ in range(3):
            model(batch)
    torch.cuda.current_stream().wait_stream(stream)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        logits = model(batch)

    def replay():
        graph.replay()
        return logits

    return replay


def pytorch_runners(weights, batch, half):
    """Functions that give the logits of `batch`, by name."""
    model = Classifier(weights).eval().to(PLACE, torch.float16 if half else torch.float32)
    runners = {"PyTorch eager": lambda: model(batch)}
    # Dynamo reads this too, so it cannot be one of torch.compile's options.
    torch._inductor.config.freezing = True
    # Inductor may turn convolutions channels-last, which is not always the faster without TF32.
    for layout, may_change in ("its layout", True), ("NCHW", False):
        options = {"layout_optimization": may_change}
        frozen = torch.compile(model, fullgraph=True, dynamic=False, options=options)
        if PLACE == "cuda":
            runners[f"torch.compile, frozen, CUDA graph, {layout}"] = in_cuda_graph(frozen, batch)
        else:
            runners[f"torch.compile, frozen, {layout}"] = lambda frozen=frozen: frozen(batch)
    return runners


def median_seconds(calls, heat):
    """Timed in turns, so that a change of the clock hits all alike."""
    samples = {name: [] for name in calls}
    for _ in range(5):
        for name, call in calls.items():
            heat()
            for _ in range(20 if PLACE == "cuda" else 1):
                start = time.perf_counter()
                call()
                samples[name].append(time.perf_counter() - start)
    return {name: statistics.median(times) for name, times in samples.items()}


def compare(device, weights, half):
    photo = np.array(ImageOps.fit(Image.fromarray(data.chelsea()), (224, 224)).convert("RGBA"))
    host_batch = torch.from_numpy(photo[None, :, :, :3].transpose(0, 3, 1, 2).copy())
    batch = host_batch.to(PLACE, copy=True)
    inputs, start = resnet18.converted(weights) | {"photo": photo}, time.perf_counter()
    program = gs.load(operations.EXAMPLES / "resnet18.tmpl")
    job, queue = (
        device.prepare(program, inputs, inline=True, half=half).bind(inputs),
        device.queue(),
    )
    print(f"Compiling and uploading took {time.perf_counter() - start:.1f} s")
    theirs = pytorch_runners(weights, batch, half)

    def ours():
        job["photo"].write(photo)
        return queue.dispatch(job)["logits"].read().ravel()

    def on_the_device(run):
        run()
        if PLACE == "cuda":
            torch.cuda.synchronize()

    def host_to_host(run):
        batch.copy_(host_batch)
        return run().cpu().numpy()[0]

    logits = ours()
    print(f"{device.profile.renderer}; PyTorch {torch.__version__} on {PLACE}")
    print(f"gpushade: top 5 {np.argsort(-logits)[:5]}, largest logit {np.abs(logits).max():.3g}")
    calls = {
        ("gpushade", "device"): lambda: (queue.dispatch(job), queue.wait()),
        ("gpushade", "host"): ours,
    }
    for name, run in theirs.items():
        expected = host_to_host(run)
        difference = np.abs(logits - expected).max()
        print(f"{name}: top 5 {np.argsort(-expected)[:5]}, logits differ by {difference:.1e}")
        calls[name, "device"] = lambda run=run: on_the_device(run)
        calls[name, "host"] = lambda run=run: host_to_host(run)
    seconds = median_seconds(calls, Stopwatch(device).heat)
    print(f"\n{'ms':<48}{'on the device':>15}{'host to host':>15}")
    for name in ("gpushade", *theirs):
        print(f"{name:<48}{seconds[name, 'device'] * 1e3:15.3f}{seconds[name, 'host'] * 1e3:15.3f}")


def main():
    parser = argparse.ArgumentParser(description="Times ResNet-18 beside PyTorch.")
    source = parser.add_mutually_exclusive_group()
    source.add_argument("weights", nargs="?", help=f"a file, in place of {resnet18.MODEL}")
    source.add_argument("--random-weights", action="store_true", help="needs no download")
    parser.add_argument("--device", default="auto")
    parser.add_argument("--half", action="store_true", help="fp16 data, for PyTorch too")
    given = parser.parse_args()
    torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = False
    torch.backends.cudnn.benchmark = True
    torch.set_grad_enabled(False)  # which freezing needs
    if given.random_weights:
        weights = random_weights()
    else:
        weights = load_file(given.weights or resnet18.download())
    with gs.open_device(given.device) as device:
        compare(device, weights, given.half)


if __name__ == "__main__":
    main()
