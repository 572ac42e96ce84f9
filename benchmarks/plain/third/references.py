"""What each kernel here computes, in PyTorch, and sizes small enough for a software driver."""

import math

import torch
from torch.nn import functional as F


def swiglu_ffn(x, w_gate, w_up, w_down):
    return F.linear(F.silu(F.linear(x, w_gate)) * F.linear(x, w_up), w_down)


def causal_conv1d(signal, weight, bias):
    return signal + F.relu(F.conv1d(F.pad(signal, (8, 0)), weight, bias, dilation=4))


def lora_linear(x, w, a, b):
    return torch.addmm(x @ w, x @ a, b, alpha=0.5)


def upconv(features, weight, bias):
    weight = weight.view(*weight.shape[:2], 4, 4)
    return F.relu(F.conv_transpose2d(features[None], weight, bias, stride=2, padding=1))[0]


def add_rms_norm(x, residual, gain):
    added = (x + residual).flatten(1)
    return F.rms_norm(added, added.shape[1:], gain.flatten(), eps=1e-6).view_as(x)


def distill_loss(student, teacher):
    log_q = F.log_softmax(student / 2.0, -1)
    log_p = F.log_softmax(teacher / 2.0, -1)
    return F.kl_div(log_q, log_p, reduction="none", log_target=True).sum(-1)


def cosine_search(database, query):
    return F.cosine_similarity(database, query[None], dim=1)


def psnr(original, decoded):
    return (-10 * torch.log10(F.mse_loss(decoded[..., :3], original[..., :3]))).view(1)


def wind_rose(wind):
    u, v = wind.unbind(1)
    speed = torch.hypot(u, v)
    sector = ((torch.atan2(v, u) + math.pi) / (2 * math.pi) * 16).long().clamp(0, 15)
    band = (speed * 2).long().clamp(max=5)
    counts = torch.zeros(96, dtype=torch.int32, device=wind.device)
    return counts.scatter_add(0, band * 16 + sector, (speed >= 0.25).int()).view(6, 16)


def patchify(images):
    planes, h, w = images.shape
    cells = images.view(planes // 3, 3, h // 16, 16, w // 16, 16).permute(0, 2, 4, 3, 5, 1)
    return cells.reshape(planes // 3, -1, 16 * 16 * 3)


def ssim_map(a, b):
    planes = torch.stack([a, b, a * a + b * b, a * b])
    mean_a, mean_b, squares, product = F.avg_pool2d(planes, 7, stride=1)
    means = mean_a**2 + mean_b**2
    top = (2 * mean_a * mean_b + 1e-4) * (2 * (product - mean_a * mean_b) + 9e-4)
    return top / ((means + 1e-4) * (squares - means + 9e-4))


def cahn_hilliard(phi):
    def laplacian(f):
        return sum(f.roll(1, axis) + f.roll(-1, axis) for axis in range(3)) - 6 * f

    return phi + 0.01 * laplacian(phi**3 - phi - 0.5 * laplacian(phi))


CASES = {
    "swiglu_ffn": (swiglu_ffn, {"TOKENS": 53, "DIM": 45, "HIDDEN": 119}),
    "causal_conv1d": (causal_conv1d, {"batch": 3, "channels": 19, "steps": 211}),
    "lora_linear": (lora_linear, {"M": 67, "K": 91, "N": 77, "RANK": 5}),
    "upconv": (upconv, {"W": 21, "H": 17, "CIN": 13, "COUT": 7}),
    "add_rms_norm": (add_rms_norm, {"TOKENS": 131, "DIM4": 79}),
    "distill_loss": (distill_loss, {"tokens": 71, "vocab": 1003}),
    "cosine_search": (cosine_search, {"COUNT": 409, "DIM": 187}),
    "psnr": (psnr, {"width": 181, "height": 113}),
    "wind_rose": (wind_rose, {"SAMPLES": 100003}),
    "patchify": (patchify, {"BATCH": 3, "PX": 5, "PY": 7}),
    "ssim_map": (ssim_map, {"W": 149, "H": 95}),
    "cahn_hilliard": (cahn_hilliard, {"NX": 37, "NY": 23, "NZ": 19}),
}
