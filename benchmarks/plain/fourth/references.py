"""What each kernel here computes, in PyTorch, and sizes small enough for a software driver."""

import torch
from torch.nn import functional as F


def beamform(weights, samples):
    beams = torch.view_as_complex(weights).conj() @ torch.view_as_complex(samples)
    return beams.real**2 + beams.imag**2


def separable_block(image, depthwise, pointwise, bias):
    planes = image[None].permute(0, 3, 1, 2)
    mid = F.relu6(F.conv2d(planes, depthwise[:, None], padding=1, groups=image.shape[2]))
    return F.linear(mid[0].permute(1, 2, 0), pointwise, bias)


def linear_attention(q, k, v):
    q, k = F.elu(q) + 1, F.elu(k) + 1
    return q @ (k.mT @ v) / (q @ k.sum(1)[..., None] + 1e-6)


def gru_cell(x, state, w_ih, w_hh, b_ih, b_hh):
    return torch.gru_cell(x, state, w_ih, w_hh, b_ih, b_hh)  # What nn.GRUCell calls.


def batch_norm_train(x, gamma, beta):
    return F.relu(F.batch_norm(x, None, None, gamma, beta, training=True))


def logistic_gradient(data, target, theta):
    miss = torch.sigmoid(data @ theta) - (target > 0).to(data.dtype)
    return miss @ data / data.shape[0]


def soft_disparity(cost):
    levels = torch.arange(cost.shape[0], dtype=cost.dtype, device=cost.device)
    return (F.softmin(cost, 0) * levels[:, None, None]).sum(0)


def cfl_timestep(flow):
    speed = torch.linalg.vector_norm(flow[:, :3], dim=1) + (1.4 * flow[:, 3].exp()).sqrt()
    return (0.4 * 0.01 / speed.max()).view(1)


def confusion_matrix(predicted, truth):
    index = (truth.argmax(-1) * 4 + predicted.argmax(-1)).flatten()
    counts = torch.zeros(16, dtype=torch.int32, device=truth.device)  # bincount would synchronise.
    return counts.scatter_add(0, index, torch.ones_like(index, dtype=torch.int32)).view(4, 4)


def sagittal_reslice(volume):
    return volume.flip(0).permute(2, 0, 1).contiguous()


def guided_filter(guide, depth):
    def box(*planes):
        padded = F.pad(torch.stack(planes), (2, 2, 2, 2), mode="replicate")
        return F.avg_pool2d(padded, 5, stride=1)

    g, d, gg, gd = box(guide, depth, guide * guide, guide * depth)
    slope = (gd - g * d) / (gg - g * g + 0.1)
    slope, offset = box(slope, d - slope * g)
    return slope * guide + offset


def vorticity_confinement(velocity):
    def ddx(f):
        return 0.5 * (f[1:-1, 2:] - f[1:-1, :-2])

    def ddy(f):
        return 0.5 * (f[2:, 1:-1] - f[:-2, 1:-1])

    curl = ddx(velocity[..., 1]) - ddy(velocity[..., 0])
    size = F.pad(curl.abs(), (1, 1, 1, 1))
    gx, gy = ddx(size), ddy(size)
    push = 0.5 * 0.35 * curl / (torch.hypot(gx, gy) + 1e-3)
    return velocity + F.pad(torch.stack([push * gy, -push * gx], -1), (0, 0, 1, 1, 1, 1))


CASES = {
    "beamform": (beamform, {"ANTENNAS": 47, "BEAMS": 59, "TIMES": 133}),
    "separable_block": (separable_block, {"width": 29, "height": 23, "inC": 19, "outC": 27}),
    "linear_attention": (linear_attention, {"HEADS": 3, "L": 157, "D": 21}),
    "gru_cell": (gru_cell, {"B": 41, "I": 55, "H": 69}),
    "batch_norm_train": (batch_norm_train, {"N": 5, "C": 23, "PIXELS": 289}),
    "logistic_gradient": (logistic_gradient, {"examples": 523, "features": 141}),
    "soft_disparity": (soft_disparity, {"W": 67, "H": 39, "LEVELS": 45}),
    "cfl_timestep": (cfl_timestep, {"CELLS": 40009}),
    "confusion_matrix": (confusion_matrix, {"W": 211, "H": 127}),
    "sagittal_reslice": (sagittal_reslice, {"cols": 53, "rows": 45, "slices": 27}),
    "guided_filter": (guided_filter, {"W": 143, "H": 87}),
    "vorticity_confinement": (vorticity_confinement, {"nx": 151, "ny": 93}),
}
