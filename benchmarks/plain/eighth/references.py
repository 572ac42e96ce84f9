"""What each kernel here computes, in PyTorch, and sizes small enough for a software driver."""

import math

import torch
from torch.nn import functional as F


def resnext_conv(x, weight, bias):
    batch, channels, pixels = x.shape
    size, per_group = int(pixels**0.5), weight.shape[1]
    x, weight = x.view(batch, channels, size, size), weight.view(channels, per_group, 3, 3)
    return F.relu(F.conv2d(x, weight, bias, padding=1, groups=channels // per_group)).flatten(2)


def graph_sage(affinity, h, w_self, w_near):
    edges = (affinity > 0.5).float()
    pooled = edges @ h / edges.sum(1, keepdim=True).clamp(min=1)
    return F.leaky_relu(torch.addmm(F.linear(h, w_self), pooled, w_near.T), 0.2)


def cost_volume(first, second):
    _, h, w = first.shape
    shifted = F.pad(second, (4, 4, 4, 4)).unfold(1, h, 1).unfold(2, w, 1)
    return F.leaky_relu((first[:, None, None] * shifted).mean(0), 0.1).flatten(0, 1)


def adafactor_step(weight, grad):
    squares = grad.square()
    rows, columns = squares.mean(1, keepdim=True) + 1e-30, squares.mean(0) + 1e-30
    update = grad * (rows / rows.mean()).rsqrt() * columns.rsqrt()
    rms = torch.linalg.vector_norm(update) / math.sqrt(update.numel())
    return torch.addcmul(weight, update, -0.1 / rms.clamp(min=1))


def response_norm(x, gamma, beta):
    norms = torch.linalg.vector_norm(x, dim=1, keepdim=True)
    response = norms / (norms.mean((2, 3), keepdim=True) + 1e-6)
    return torch.addcmul(beta, x, gamma * response + 1)


def dice_score(logits, truth):
    p, mask = logits.sigmoid(), truth > 0.5
    return (2 * (p * mask).sum(2) + 1) / (p.sum(2) + mask.sum(2) + 1)


def pyramid_detail(image):
    planes = image[None].permute(0, 3, 1, 2)
    offset = (torch.arange(5, device=image.device) - 2).abs()
    taps = torch.where(offset == 0, 6.0, torch.where(offset == 1, 4.0, 1.0)) / 16
    weight = torch.outer(taps, taps).repeat(4, 1, 1, 1)
    small = F.conv2d(F.pad(planes, (2, 2, 2, 2), mode="replicate"), weight, stride=2, groups=4)
    base = F.interpolate(small, scale_factor=2, mode="bilinear")[0].permute(1, 2, 0)
    return torch.add(image, F.softsign(image - base), alpha=0.8)


def tv_denoise(noisy):
    u, px, py = noisy, torch.zeros_like(noisy), torch.zeros_like(noisy)
    for _ in range(4):
        gx, gy = F.pad(u.diff(dim=1), (0, 1)), F.pad(u.diff(dim=0), (0, 0, 0, 1))
        scale = 1 + 0.25 / 0.3 * torch.hypot(gx, gy)
        px, py = px.sub(gx, alpha=0.25) / scale, py.sub(gy, alpha=0.25) / scale
        u = noisy - (px + py - F.pad(px[:, :-1], (1, 0)) - F.pad(py[:-1], (0, 0, 1, 0)))
    return u


def coordination(position):
    bins, box, atoms = 200, 2.0, len(position)
    d = position[:, None] - position
    distance = torch.linalg.vector_norm(d - box * (d / box).round(), dim=-1)
    index = (distance * (2 * bins / box)).long().clamp(max=bins)  # The last bin is dropped.
    # A histogram for each atom keeps the additions from contending.
    counts = position.new_zeros(atoms, bins + 1).scatter_add(1, index, torch.ones_like(distance))
    return counts[:, :bins].mean(0).cumsum(0) - 1  # Less the atom itself.


def page_values(values):
    tokens, heads, dim = values.shape
    pages = F.pad(values, (0, 0, 0, 0, 0, -tokens % 16)).view(-1, 16, heads, dim)
    return pages.permute(0, 2, 3, 1).flatten()


def portrait_planes(frame):
    turned = frame.rot90(-1, (0, 1))
    statistics = ((0.485, 0.229), (0.456, 0.224), (0.406, 0.225))
    return torch.stack([(turned[..., c] - m) / s for c, (m, s) in enumerate(statistics)])


def asian_option(shocks):
    dt = 1 / shocks.shape[1]
    steps = (0.03 - 0.5 * 0.2**2) * dt + 0.2 * math.sqrt(dt) * shocks
    growth = steps.cumsum(1).exp()
    alive = ((150 - 100 * growth.amax(1)) / 5).clamp(0, 1)
    return math.exp(-0.03) * alive * F.relu(100 * growth.mean(1) - 95)


CASES = {
    "resnext_conv": (resnext_conv, {"BATCH": 3, "GROUPS": 5, "PER_GROUP": 6, "SIZE": 19}),
    "graph_sage": (graph_sage, {"nodes": 211, "features": 45, "outputs": 70}),
    "cost_volume": (cost_volume, {"W": 43, "H": 27, "C": 21}),
    "adafactor_step": (adafactor_step, {"ROWS": 277, "COLS": 331}),
    "response_norm": (response_norm, {"batch": 3, "pixels": 169, "quads": 37}),
    "dice_score": (dice_score, {"B": 3, "CLASSES": 7, "H": 53, "W": 71}),
    "pyramid_detail": (pyramid_detail, {"width": 142, "height": 94}),
    "tv_denoise": (tv_denoise, {"W": 149, "H": 91}),
    "coordination": (coordination, {"ATOMS": 523}),
    "page_values": (page_values, {"TOKENS": 107, "HEADS": 5, "DIM": 44}),
    "portrait_planes": (portrait_planes, {"W": 157, "H": 99}),
    "asian_option": (asian_option, {"paths": 1531, "days": 125}),
}
