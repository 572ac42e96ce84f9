"""Converts PyTorch's weights of ResNet-18 to the inputs of resnet18.tmpl.

pip install ".[examples]"
python examples/resnet18.py resnet18.npz [--weights model.safetensors]
"""

import argparse
from pathlib import Path

import numpy as np
import packing
from safetensors import SafetensorError
from safetensors.numpy import load_file

MODEL = "timm/resnet18.a1_in1k"


def layers():
    """For each convolution: our name, and PyTorch's for it and for its batch normalisation."""
    yield "0", "conv1", "bn1"
    for block in range(8):
        name = f"layer{block // 2 + 1}.{block % 2}"
        yield f"{block + 1}a", f"{name}.conv1", f"{name}.bn1"
        yield f"{block + 1}b", f"{name}.conv2", f"{name}.bn2"
        if block in (2, 4, 6):
            yield f"{block + 1}s", f"{name}.downsample.0", f"{name}.downsample.1"


def converted(weights):
    """With each batch normalisation folded into the filters and the bias before it."""
    arrays = {
        "w9": packing.dense_weights(weights["fc.weight"]),
        "b9": weights["fc.bias"].reshape(-1, 4),
    }
    for ours, conv, norm in layers():
        scale = weights[f"{norm}.weight"] / np.sqrt(weights[f"{norm}.running_var"] + 1e-5)
        filters = weights[f"{conv}.weight"].transpose(2, 3, 1, 0) * scale
        bias = weights[f"{norm}.bias"] - weights[f"{norm}.running_mean"] * scale
        arrays |= {f"w{ours}": packing.conv_weights(filters), f"b{ours}": bias.reshape(-1, 4)}
    return arrays


def download():
    from huggingface_hub import hf_hub_download

    return hf_hub_download(MODEL, "model.safetensors")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("output", type=Path, help="the .npz file to write")
    parser.add_argument("--weights", type=Path, help=f"a .safetensors file, in place of {MODEL}")
    given = parser.parse_args()
    if given.output.suffix != ".npz":
        parser.error("name a .npz file to write; `gpushade run resnet18.tmpl` takes the photograph")
    try:
        np.savez(given.output, **converted(load_file(given.weights or download())))
    except KeyError as error:
        parser.exit(1, f"error: the weights lack {error}: use PyTorch's names for ResNet-18\n")
    except (OSError, SafetensorError) as error:
        parser.exit(1, f"error: {error}\n")


if __name__ == "__main__":
    main()
