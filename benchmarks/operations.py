"""The examples' ten network operations: random inputs, and what NumPy and PyTorch make of them."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np

import shaderc_tool as gs

EXAMPLES = Path(__file__).parent.parent / "examples"
sys.path.append(str(EXAMPLES))
import packing  # noqa: E402

RANDOM = np.random.default_rng(0)


class Case(NamedTuple):
    example: str
    inputs: dict
    params: dict
    expected: np.ndarray  # with the channels last
    torch_inputs: tuple  # in PyTorch's order of axes
    torch_function: Callable  # of torch.nn.functional and those
    multiply_adds: int = 0

    @property
    def program(self):
        return gs.load(EXAMPLES / f"{self.example}.tmpl")

    def error(self, dst):
        """The worst difference, as a share of the largest value."""
        actual = gs.from_slices(dst, self.expected.shape[-1])
        return float(np.abs(actual - self.expected).max() / np.abs(self.expected).max())


def normal(*shape):
    return RANDOM.standard_normal(shape, np.float32)


def nchw(tensor):
    return tensor.transpose(2, 0, 1)[None]


def on_tensor(example, src, expected, function, **params):
    return Case(example, {"src": gs.to_slices(src)}, params, expected, (nchw(src),), function)


def windows(src, size, stride, pad, fill=0.0):
    """For each tap of a window, the values under it."""
    src = np.pad(src, [(pad, pad), (pad, pad), (0, 0)], constant_values=fill)
    height, width = (side - size + 1 for side in src.shape[:2])
    for y, x in np.ndindex(size, size):
        yield (y, x), src[y : y + height : stride, x : x + width : stride]


def add(*shape):
    a, b = normal(*shape), normal(*shape)
    inputs = {"a": gs.to_slices(a), "b": gs.to_slices(b)}
    return Case("add", inputs, {}, a + b, (nchw(a), nchw(b)), lambda _, a, b: a + b)


def relu(*shape):
    src = normal(*shape)
    return on_tensor("relu", src, np.maximum(src, 0), lambda f, x: f.relu(x))


def max_pool(*shape, window=2, stride=2, pad=0):
    src = normal(*shape)
    expected = np.max([values for _, values in windows(src, window, stride, pad, -np.inf)], 0)
    params = {"window": window, "stride": stride, "pad": pad}
    return on_tensor(
        "max_pool", src, expected, lambda f, x: f.max_pool2d(x, window, stride, pad), **params
    )


def bilinear(src, size):
    for axis, new in enumerate(size):
        old = src.shape[axis]
        at = np.maximum((np.arange(new) + 0.5) * old / new - 0.5, 0)
        low = at.astype(int)
        t = np.float32(at - low).reshape(-1, *[1] * (2 - axis))
        src = src.take(low, axis) * (1 - t) + src.take(np.minimum(low + 1, old - 1), axis) * t
    return src


def resize(height, width, channels, size=None):
    src, size = normal(height, width, channels), size or (2 * height, 2 * width)

    def function(f, x):
        return f.interpolate(x, size, mode="bilinear")

    return on_tensor(
        "resize_bilinear", src, bilinear(src, size), function, new_h=size[0], new_w=size[1]
    )


def depthwise(height, width, channels, size=3, stride=1, pad=1):
    src, weights, bias = (
        normal(height, width, channels),
        normal(size, size, channels),
        normal(channels),
    )
    return Case(
        "depthwise_conv",
        {"src": gs.to_slices(src), "weights": gs.to_slices(weights), "bias": gs.to_slices(bias)},
        {"stride": stride, "pad": pad},
        sum(values * weights[tap] for tap, values in windows(src, size, stride, pad)) + bias,
        (nchw(src), weights.transpose(2, 0, 1)[:, None]),
        lambda f, x, w: f.conv2d(x, w, None, stride, pad, groups=channels),
    )


def conv(height, width, channels, outputs, size=1, stride=1, pad=0, example="conv"):
    src, weights = normal(height, width, channels), normal(size, size, channels, outputs)
    bias = normal(outputs)
    expected = sum(values @ weights[tap] for tap, values in windows(src, size, stride, pad)) + bias
    is_direct = example == "conv"
    return Case(
        example,
        {
            "src": gs.to_slices(src),
            "weights": packing.conv_weights(weights),
            "bias": gs.to_slices(bias),
        },
        {"pad": pad} | {"K": size, "stride": stride, "relu": False} if is_direct else {"pad": pad},
        expected,
        (nchw(src), weights.transpose(3, 2, 0, 1)),
        lambda f, x, w: f.conv2d(x, w, None, stride, pad),
        expected.size * size * size * channels,
    )


def conv_3x3(*sizes, pad=1):
    return conv(*sizes, size=3, pad=pad, example="conv_winograd")


def softmax(*shape):
    src = 4 * normal(*shape)
    powers = np.exp(src - src.max(-1, keepdims=True))
    expected = powers / powers.sum(-1, keepdims=True)
    return on_tensor("softmax", src, expected, lambda f, x: f.softmax(x, 1), C=shape[-1])


def fully_connected(channels, outputs):
    src, weights, bias = normal(channels), normal(outputs, channels), normal(outputs)
    inputs = {
        "src": gs.to_slices(src),
        "weights": packing.dense_weights(weights),
        "bias": gs.to_slices(bias),
    }
    return Case(
        "fully_connected",
        inputs,
        {},
        weights @ src + bias,
        (src[None], weights),
        lambda f, x, w: f.linear(x, w),
    )


def mean_hw(*shape):
    src = normal(*shape) + 1
    return on_tensor("mean_hw", src, src.mean((0, 1), float), lambda _, x: x.mean((2, 3)))


# The function, the sizes that LiteRT was measured at, odd ones, and small ones.
OPERATIONS = {
    "add": (add, (1024, 1024, 64), (997, 1031, 61), (37, 45, 7)),
    "relu": (relu, (1024, 1024, 64), (997, 1031, 61), (37, 45, 7)),
    "max_pool_2x2": (max_pool, (1024, 1024, 64), (997, 1031, 61), (37, 45, 7)),
    "resize_bilinear_2x": (resize, (512, 512, 64), (499, 523, 61), (37, 45, 7)),
    "depthwise_3x3": (depthwise, (512, 512, 64), (499, 523, 61), (37, 45, 7)),
    "conv_1x1": (conv, (256, 256, 128, 128), (251, 263, 122, 118), (37, 45, 22, 35)),
    "conv_3x3": (conv_3x3, (256, 256, 64, 64), (251, 263, 61, 58), (37, 45, 22, 35)),
    "softmax_channels": (softmax, (256, 256, 256), (251, 263, 250), (37, 45, 70)),
    "fully_connected": (fully_connected, (4096, 4096), (4099, 3999), (701, 35)),
    "mean_hw": (mean_hw, (256, 256, 256), (251, 263, 250), (77, 45, 7)),
}
