"""What each kernel here computes, in PyTorch, and sizes small enough for a software driver."""

import torch
from torch.nn import functional as F


def causal_gqa(q, k, v):
    group = q.shape[0] // k.shape[0]
    k, v = k.repeat_interleave(group, 0), v.repeat_interleave(group, 0)
    return F.scaled_dot_product_attention(q[None], k[None], v[None], is_causal=True)[0]


def token_mixing(x, w1, b1, w2, b2):
    hidden = F.gelu(F.linear(x.transpose(1, 2), w1, b1), approximate="tanh")
    return x + F.linear(hidden, w2, b2).transpose(1, 2)


def volume_conv(volume, weight, bias):
    channels, n, _ = volume.shape
    weight = weight.view(*weight.shape[:2], 3, 3, 3)
    result = F.conv3d(volume.view(1, channels, n, n, n), weight, bias, padding=1)
    return F.relu(result)[0].flatten(2)


def dense_backward(inputs, preact, grad_out, weight):
    delta = torch.where(preact > 0, grad_out, 0.0)
    return torch.addmm(weight, delta.T, inputs, beta=1 - 0.05 * 0.01, alpha=-0.05)


def clip_gradient(grad):
    return grad * (1.0 / (torch.linalg.vector_norm(grad) + 1e-6)).clamp(max=1.0)


def sinkhorn_step(logits):
    return logits.log_softmax(1).softmax(0)


def spectral_norm(weight, u):
    v = F.normalize(torch.mv(weight.T, u), dim=0)
    return weight / torch.linalg.vector_norm(torch.mv(weight, v))


def attentive_pooling(frames, energy):
    weighted = energy.softmax(1) * frames
    mean = weighted.sum(1)
    variance = (weighted * frames).sum(1) - mean**2
    return torch.stack([mean, variance.clamp(min=1e-6).sqrt()], -1)


def radial_spectrum(spectrum):
    rings = 128
    h, w, _ = spectrum.shape
    y = torch.arange(h, device=spectrum.device) - h // 2
    x = torch.arange(w, device=spectrum.device) - w // 2
    ring_width = (min(w, h) // 2 + rings - 1) // rings
    radius = (x**2 + y[:, None] ** 2 + 0.5).sqrt().long()
    ring = (radius // ring_width).flatten()
    magnitude = torch.view_as_complex(spectrum).abs().flatten()
    bins = max(rings, (w + h) // ring_width)  # The corners land in rings that are then dropped.
    sums = magnitude.new_zeros(bins).index_add(0, ring, magnitude)
    counts = magnitude.new_zeros(bins).index_add(0, ring, torch.ones_like(magnitude))
    return (sums / counts.clamp(min=1))[:rings]


def shifted_windows(features):
    c, h, w = features.shape
    shifted = features.roll((-3, -3), (1, 2)).view(c, h // 7, 7, w // 7, 7)
    return shifted.permute(1, 3, 2, 4, 0).contiguous().view(-1, 49, c)


def lucas_kanade(before, after):
    padded = F.pad(before[None], (1, 1, 1, 1), mode="replicate")[0]
    ix = 0.5 * (padded[1:-1, 2:] - padded[1:-1, :-2])
    iy = 0.5 * (padded[2:, 1:-1] - padded[:-2, 1:-1])
    it = after - before
    products = torch.stack([ix * ix, ix * iy, iy * iy, ix * it, iy * it])
    xx, xy, yy, xt, yt = F.avg_pool2d(products, 7, stride=1, padding=3, divisor_override=1)
    xx, yy = xx + 0.01, yy + 0.01
    det = xx * yy - xy * xy
    return torch.stack([(xy * yt - yy * xt) / det, (xy * xt - xx * yt) / det], -1)


def yee_step(e, h):
    def curl(ddx, ddy, ddz):
        parts = [ddy[..., 2] - ddz[..., 1], ddz[..., 0] - ddx[..., 2], ddx[..., 1] - ddy[..., 0]]
        return torch.stack(parts, -1)

    field = e[..., :3]
    curl_e = curl(*(field.roll(-1, axis) - field for axis in (2, 1, 0)))
    h_next = h[..., :3] - 0.5 * torch.exp(-h[..., 3:]) * curl_e
    curl_h = curl(*(h_next - h_next.roll(1, axis) for axis in (2, 1, 0)))
    return torch.cat([field + 0.5 * torch.exp(-e[..., 3:]) * curl_h, e[..., 3:]], -1)


CASES = {
    "causal_gqa": (causal_gqa, {"SEQ": 77, "DIM": 35, "HEADS": 9, "KV_HEADS": 3}),
    "token_mixing": (token_mixing, {"batch": 3, "tokens": 49, "channels": 75, "hidden": 53}),
    "volume_conv": (volume_conv, {"N": 13, "CIN": 7, "COUT": 11}),
    "dense_backward": (dense_backward, {"B": 211, "IN": 91, "OUT": 69}),
    "clip_gradient": (clip_gradient, {"count": 40009}),
    "sinkhorn_step": (sinkhorn_step, {"M": 263, "N": 317}),
    "spectral_norm": (spectral_norm, {"rows": 271, "cols": 333}),
    "attentive_pooling": (attentive_pooling, {"BATCH": 5, "FRAMES": 151, "FEATURES": 83}),
    "radial_spectrum": (radial_spectrum, {"W": 301, "H": 275}),
    "shifted_windows": (shifted_windows, {"W": 35, "H": 21, "C": 45}),
    "lucas_kanade": (lucas_kanade, {"width": 139, "height": 93}),
    "yee_step": (yee_step, {"NX": 37, "NY": 21, "NZ": 13}),
}
