"""What each kernel here computes, in PyTorch, and sizes small enough for a software driver."""

import torch
from torch.nn import functional as F


def wavenet_gate(audio, weight, bias):
    weight = weight * (3 * audio.shape[1]) ** -0.5
    signal, gate = F.conv1d(F.pad(audio, (16, 0)), weight, bias, dilation=8).chunk(2, 1)
    return signal.tanh() * gate.sigmoid()


def log_mel(stft, bank):
    power = stft[..., 0].square() + stft[..., 1].square()
    return 10 * F.linear(power, bank.abs()).clamp(min=1e-10).log10()


def template_match(frame, pattern):
    size = pattern.shape[0]
    both = F.conv2d(frame[None, None], pattern[None, None])[0, 0]
    rows = F.avg_pool2d(frame.square()[None], (1, size), stride=1, divisor_override=1)
    energy = F.avg_pool2d(rows, (size, 1), stride=1, divisor_override=1)[0]
    return both * torch.rsqrt(energy * pattern.square().sum() + 1e-8)


def vibration_stats(accel):
    sd, mean = torch.std_mean(accel, 1, correction=0)
    d = accel - mean[:, None]
    skewness, kurtosis = d.pow(3).mean(1) / sd**3, d.square().square().mean(1) / sd**4
    return torch.stack([sd, skewness, kurtosis, d.abs().amax(1) / sd], -1)


def lamb_step(weights, grad, momentum, rms):
    m = momentum.lerp(grad, 0.1)
    v = torch.addcmul(0.999 * rms.square(), grad, grad, value=0.001)
    direction = torch.addcdiv(0.1 * weights, m, v.sqrt() + 1e-6)
    w, d = torch.linalg.vector_norm(weights), torch.linalg.vector_norm(direction)
    return direction * (-0.01 * torch.where((w > 0) & (d > 0), w / d, 1.0))


def squeeze_excite(x, w1, b1, w2, b2):
    hidden = F.silu(F.linear(x.mean(1), w1, b1))
    return x * F.linear(hidden, w2, b2).sigmoid()[:, None]


def richardson_lucy(observed, estimate, psf):
    estimate, psf = estimate.abs()[None, None], psf.abs()[None, None]
    ratio = observed / (F.conv2d(estimate, psf.flip(2, 3), padding=2) + 1e-3)
    return (estimate * F.conv2d(ratio, psf, padding=2))[0, 0]


def shallow_water(state):
    eta, qx, qy, friction = state.unbind(-1)
    h = 10.0 + eta
    u, v, celerity, pressure = qx / h, qy / h, (9.81 * h).sqrt(), 0.5 * 9.81 * h * h

    def outflow(q, flux, speed, axis):
        face = 0.5 * (flux + flux.roll(-1, axis) - speed * (q.roll(-1, axis) - q))
        return face - face.roll(1, axis)

    sx, sy = u.abs() + celerity, v.abs() + celerity
    sx, sy = torch.maximum(sx, sx.roll(-1, 1)), torch.maximum(sy, sy.roll(-1, 0))
    laws = [(eta, qx, qy), (qx, qx * u + pressure, qx * v), (qy, qy * u, qy * v + pressure)]
    eta, qx, qy = (q - 0.02 * (outflow(q, f, sx, 1) + outflow(q, g, sy, 0)) for q, f, g in laws)
    drag = 1 + 0.02 * friction.abs()
    return torch.stack([eta, qx / drag, qy / drag, friction], -1)


def cooccurrence(scan):
    level = ((scan * 4).floor().int() + 16).clamp(0, 31)

    def matrix(here, there):
        cell = torch.add(there, here, alpha=32).flatten()
        counts = cell.new_zeros(1024).index_add(0, cell, cell.new_ones(1).expand_as(cell))
        counts = counts.view(32, 32)
        return (counts + counts.T) / (2 * cell.numel())

    return torch.stack([matrix(level[:, :-1], level[:, 1:]), matrix(level[:-1], level[1:])])


def lenslet_views(sensor):
    h, w, _ = sensor.shape
    views = sensor.view(h // 9, 9, w // 9, 9, 3).permute(1, 3, 4, 0, 2)
    return views.contiguous().view(81, 3, -1)


def pack_channels(skip, upsampled):
    batch, channels, pixels = skip.shape
    padding = skip.new_zeros(batch, pixels, -(channels + upsampled.shape[1]) % 4)
    return torch.cat([skip.mT, upsampled.mT, padding], -1).view(batch, pixels, -1, 4)


def flow_warp(features, flow):
    _, h, w = features.shape
    x = torch.arange(w, device=flow.device) + flow[..., 0]
    y = torch.arange(h, device=flow.device)[:, None] + flow[..., 1]
    grid = torch.stack([x * (2 / (w - 1)) - 1, y * (2 / (h - 1)) - 1], -1)
    return F.grid_sample(features[None], grid[None], align_corners=True)[0]


CASES = {
    "wavenet_gate": (wavenet_gate, {"T": 157, "C": 21, "B": 3}),
    "log_mel": (log_mel, {"FRAMES": 203, "BINS": 129, "MELS": 43}),
    "template_match": (template_match, {"width": 141, "height": 95, "size": 11}),
    "vibration_stats": (vibration_stats, {"SAMPLES": 1237, "RECORDS": 71}),
    "lamb_step": (lamb_step, {"n": 30011}),
    "squeeze_excite": (squeeze_excite, {"N": 3, "PIXELS": 323, "C": 75, "R": 19}),
    "richardson_lucy": (richardson_lucy, {"W": 147, "H": 91}),
    "shallow_water": (shallow_water, {"NX": 131, "NY": 77}),
    "cooccurrence": (cooccurrence, {"W": 307, "H": 213}),
    "lenslet_views": (lenslet_views, {"COLS": 23, "ROWS": 17}),
    "pack_channels": (pack_channels, {"PIXELS": 331, "BATCH": 3, "CA": 37, "CB": 21}),
    "flow_warp": (flow_warp, {"W": 83, "H": 57, "C": 13}),
}
