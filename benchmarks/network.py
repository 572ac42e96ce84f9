"""examples/resnet18.py beside PyTorch: results and time. Needs torch, timm and scikit-image.

python benchmarks/network.py [model.safetensors]
"""

import statistics
import sys
import time

import numpy as np
import operations  # puts the examples on the path
import resnet18
import timm
import torch
from PIL import Image
from safetensors.numpy import load_file
from skimage import data

import shaderc_tool as gs
from shaderc_tool.tuning.stopwatch import Stopwatch

torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = False
torch.backends.cudnn.benchmark = True
torch.set_grad_enabled(False)

weights = load_file(
    sys.argv[1] if sys.argv[1:] else resnet18.download(resnet18.MODEL, "model.safetensors")
)
picture = resnet18.normalised(Image.fromarray(data.chelsea()))
place = "cuda" if torch.cuda.is_available() else "cpu"
theirs = timm.create_model("resnet18").eval().to(place)
theirs.load_state_dict({name: torch.from_numpy(value) for name, value in weights.items()})
batch = torch.from_numpy(operations.nchw(picture).copy()).to(place)

with gs.open_device() as device:
    ours, stopwatch = resnet18.ResNet18(device, weights), Stopwatch(device)
    logits, expected = ours(picture), theirs(batch).cpu().numpy()[0]
    print(f"{device.profile.renderer}; PyTorch {torch.__version__} on {place}")
    print("top 5:", np.argsort(-logits)[:5], "PyTorch's:", np.argsort(-expected)[:5])
    print(f"largest difference of a logit: {np.abs(logits - expected).max():.1e}")
    wait = torch.cuda.synchronize if place == "cuda" else int
    cases = {
        "gpushade, on the device": lambda: (ours.dispatch(), device.queue().wait()),
        "PyTorch eager, on the device": lambda: (theirs(batch), wait()),
        "gpushade, host to host": lambda: ours(picture),
        "PyTorch eager, host to host": lambda: theirs(
            torch.from_numpy(operations.nchw(picture)).to(place)
        ).cpu(),
    }
    samples = {name: [] for name in cases}
    for _ in range(5):
        for name, call in cases.items():
            stopwatch.heat()
            for _ in range(20 if place == "cuda" else 1):
                start = time.perf_counter()
                call()
                samples[name].append(time.perf_counter() - start)
    for name, times in samples.items():
        print(f"  {name:<32}{statistics.median(times) * 1e3:8.3f} ms")
