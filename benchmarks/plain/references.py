"""What each kernel here computes, in PyTorch, and sizes small enough for a software driver."""

import torch
from torch.nn import functional as F


def harris(src):
    def shifts(image):
        padded = F.pad(image[None], (1, 1, 1, 1), mode="replicate")[0]
        h, w = image.shape
        return lambda dx, dy: padded[1 + dy : 1 + dy + h, 1 + dx : 1 + dx + w]

    def box(image):
        at = shifts(image)
        return sum(at(dx, dy) for dy in (-1, 0, 1) for dx in (-1, 0, 1))

    at = shifts(src)
    x = (at(1, -1) + 2 * at(1, 0) + at(1, 1) - at(-1, -1) - 2 * at(-1, 0) - at(-1, 1)) / 12
    y = (at(-1, 1) + 2 * at(0, 1) + at(1, 1) - at(-1, -1) - 2 * at(0, -1) - at(1, -1)) / 12
    xx, yy, xy = box(x * x), box(y * y), box(x * y)
    return xx * yy - xy * xy - 0.04 * (xx + yy) ** 2


def blur(src):
    for axis in (1, 0):
        size = src.shape[axis]
        cells = torch.arange(size, device=src.device)
        src = sum(
            tap / 256 * src.index_select(axis, (cells + i - 4).clamp(0, size - 1))
            for i, tap in enumerate((1, 8, 28, 56, 70, 56, 28, 8, 1))
        )
    return src


CASES = {
    "matmul": (lambda a, b: a @ b, {"M": 131, "N": 157, "K": 96}),
    "linear": (lambda x, w, bias: F.silu(F.linear(x, w, bias)), {"M": 150, "N": 70, "K": 99}),
    "conv": (
        lambda src, w: F.relu(F.conv2d(src[None], w.view(*w.shape[:2], 3, 3), padding=1))[0],
        {"W": 37, "H": 29, "C": 12, "D": 10},
    ),
    "attention": (
        lambda q, k, v: F.scaled_dot_product_attention(q[None], k[None], v[None])[0],
        {"T": 77, "D": 24, "HEADS": 3},
    ),
    "matvec": (lambda a, x: a @ x, {"M": 301, "K": 515}),
    "softmax": (lambda src: src.softmax(-1), {"ROWS": 203, "N": 333}),
    "layer_norm": (lambda src, gain: F.layer_norm(src, gain.shape, gain), {"ROWS": 203, "N": 333}),
    "sum": (lambda src: src.sum()[None], {"N": 50001}),
    "histogram": (
        lambda src: torch.histc((src.float() * 32 + 128).clamp(0, 255), 256, 0, 256),
        {"N": 50001},
    ),
    "transpose": (lambda src: src.T.contiguous(), {"W": 301, "H": 203}),
    "harris": (harris, {"W": 301, "H": 203}),
    "blur": (blur, {"W": 151, "H": 103}),
}
