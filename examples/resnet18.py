"""ResNet-18 from this folder's kernels, with every array on the device.

pip install ".[examples]"
python examples/resnet18.py photo.jpg [--weights model.safetensors] [--tune SECONDS]
"""

import argparse
import json
from pathlib import Path

import numpy as np
import packing
from PIL import Image, ImageOps
from safetensors import SafetensorError
from safetensors.numpy import load_file

import shaderc_tool as gs

KERNELS = Path(__file__).parent
MODEL, LABELS = "timm/resnet18.a1_in1k", "microsoft/resnet-50"
MEAN, DEVIATION = np.float32([0.485, 0.456, 0.406]), np.float32([0.229, 0.224, 0.225])


class ResNet18:
    """Prepared once for one size of picture. `weights` has PyTorch's names and shapes."""

    def __init__(self, device, weights, size=(224, 224), tuning_seconds=0):
        self.device, self.weights, self.tuning_seconds = device, weights, tuning_seconds
        self.programs, self.prepared, self.jobs = {}, {}, []
        self.picture = device.array(np.zeros((1, *size, 4)))
        x = self.conv(self.picture, "conv1", "bn1", stride=2)
        x = self.layer("max_pool", {"src": x}, {"window": 3, "stride": 2, "pad": 1})
        for stage, block in np.ndindex(4, 2):
            name, stride = f"layer{stage + 1}.{block}", 2 if stage and not block else 1
            inner = self.conv(x, f"{name}.conv1", f"{name}.bn1", stride)
            if stride > 1:
                x = self.conv(x, f"{name}.downsample.0", f"{name}.downsample.1", stride, relu=False)
            x = self.conv(inner, f"{name}.conv2", f"{name}.bn2", skip=x)
        x = self.layer("mean_hw", {"src": x}, {})
        dense = packing.dense_weights(weights["fc.weight"])
        arrays = {"src": x, "weights": dense, "bias": gs.to_slices(weights["fc.bias"])}
        self.logits = self.layer("fully_connected", arrays, {})

    def layer(self, kernel, arrays, params):
        """Adds a job, and gives its output. Layers of one shape share their shaders."""
        file = kernel, "skip" in arrays
        if file not in self.programs:
            defines = {"RESIDUAL": 1} if "skip" in arrays else {}
            self.programs[file] = gs.load(KERNELS / f"{kernel}.tmpl", defines=defines)
        key = file, *(array.shape for array in arrays.values()), *params.values()
        if key not in self.prepared:
            request = self.programs[file], arrays, params
            if self.tuning_seconds and kernel == "conv":
                gs.tune(self.device, *request, budget=self.tuning_seconds, inline=True)
            self.prepared[key] = self.device.prepare(*request, inline=True)
        self.jobs.append(self.prepared[key].bind(arrays))
        return self.jobs[-1]["dst"]

    def conv(self, src, name, norm, stride=1, relu=True, skip=None):
        """With the batch normalisation folded into the weights and the bias."""
        gain, shift, mean, variance = (
            self.weights[f"{norm}.{part}"]
            for part in ("weight", "bias", "running_mean", "running_var")
        )
        scale = gain / np.sqrt(variance + 1e-5)
        weights = self.weights[f"{name}.weight"].transpose(2, 3, 1, 0) * scale
        arrays = {
            "src": src,
            "weights": packing.conv_weights(weights),
            "bias": gs.to_slices(shift - mean * scale),
        }
        params = {"K": len(weights), "stride": stride, "pad": len(weights) // 2, "relu": relu}
        return self.layer("conv", arrays | ({"skip": skip} if skip else {}), params)

    def dispatch(self):
        queue = self.device.queue()
        for job in self.jobs:
            queue.dispatch(job)

    def __call__(self, picture):
        """The logits of a normalised H×W×3 array."""
        self.picture.write(gs.to_slices(picture))
        self.dispatch()
        return gs.from_slices(self.logits.read(), len(self.weights["fc.bias"]))


def normalised(image):
    """The centre of a picture, as the model was evaluated."""
    square = ImageOps.fit(ImageOps.exif_transpose(image).convert("RGB"), (236, 236))
    return (np.asarray(square, np.float32)[6:230, 6:230] / 255 - MEAN) / DEVIATION


def download(repository, name):
    from huggingface_hub import hf_hub_download

    return Path(hf_hub_download(repository, name))


def main():
    parser = argparse.ArgumentParser(description="Classifies a photograph with ResNet-18.")
    parser.add_argument("photograph", type=Path)
    parser.add_argument("--weights", type=Path, help=f"a .safetensors file, in place of {MODEL}")
    parser.add_argument("--device", default="auto")
    parser.add_argument("--tune", type=float, default=0, metavar="SECONDS", help="for each layer")
    given = parser.parse_args()
    try:
        picture = normalised(Image.open(given.photograph))
        weights = load_file(given.weights or download(MODEL, "model.safetensors"))
        # The model's own repository has no names for ImageNet's classes. One's own may have others.
        names = (
            {}
            if given.weights
            else json.loads(download(LABELS, "config.json").read_bytes())["id2label"]
        )
        with gs.open_device(given.device) as device:
            logits = ResNet18(device, weights, tuning_seconds=given.tune)(picture)
    except KeyError as error:
        parser.exit(1, f"error: the weights lack {error}: use PyTorch's names for ResNet-18\n")
    except (gs.Error, OSError, SafetensorError) as error:
        parser.exit(1, f"{error}\n")
    chances = np.exp(logits - logits.max())
    for index in np.argsort(-logits)[:5]:
        print(f"{chances[index] / chances.sum():6.1%}  {index:3}  {names.get(str(index), '')}")


if __name__ == "__main__":
    main()
