"""What each kernel here computes, in PyTorch, and sizes small enough for a software driver."""

import math

import torch
from torch.nn import functional as F


def late_interaction(query, docs):
    return F.linear(docs, query).amax(1).sum(1)


def mixture_score(x, mean, log_var):
    (components, dims), inv_var = mean.shape, (-log_var).exp()
    constant = -0.5 * ((log_var + mean.square() * inv_var).sum(1) + dims * math.log(2 * math.pi))
    weight = torch.cat([mean * inv_var, -0.5 * inv_var], 1)
    log_p = F.linear(torch.cat([x, x.square()], 1), weight, constant)
    return log_p.logsumexp(1) - math.log(components)


def lattice_boltzmann(departure):
    i = torch.arange(9, device=departure.device).view(9, 1, 1)
    ex, ey = i % 3 - 1, i // 3 - 1
    weight = 4 / 9 * 0.25 ** (ex.abs() + ey.abs())
    f = weight * (1 + 0.05 * departure)
    rho = f.sum(0)
    ux, uy = (f * ex).sum(0) / rho, (f * ey).sum(0) / rho
    eu = ex * ux + ey * uy
    equilibrium = weight * rho * (1 + 3 * eu + 4.5 * eu * eu - 1.5 * (ux * ux + uy * uy))
    collided = f.lerp(equilibrium, 1.6)
    return torch.stack([collided[k].roll((k // 3 - 1, k % 3 - 1), (0, 1)) for k in range(9)])


def nonlocal_means(image):
    h, w = image.shape
    padded = F.pad(image[None], (4, 4, 4, 4), mode="replicate")[0]
    shifted = padded.unfold(0, h + 2, 1).unfold(1, w + 2, 1)
    distance = F.avg_pool2d((shifted - shifted[3, 3]).square(), 3, stride=1)
    weights = (distance / -(1.2**2)).exp()
    return (weights * shifted[..., 1:-1, 1:-1]).sum((0, 1)) / weights.sum((0, 1))


def ridge_filter(scan):
    offsets = torch.arange(-4, 5, device=scan.device, dtype=scan.dtype)
    taps = (offsets.square() / (-2 * 1.5**2)).softmax(0)
    rows = F.conv2d(scan[None, None], taps.view(1, 1, 1, 9), padding=(0, 4))
    s = F.conv2d(rows, taps.view(1, 1, 9, 1), padding=(4, 0))[0, 0]
    xx = s[1:-1, 2:] - 2 * s[1:-1, 1:-1] + s[1:-1, :-2]
    yy = s[2:, 1:-1] - 2 * s[1:-1, 1:-1] + s[:-2, 1:-1]
    xy = 0.25 * (s[2:, 2:] - s[:-2, 2:] - s[2:, :-2] + s[:-2, :-2])
    largest = 0.5 * (xx + yy) + torch.hypot(0.5 * (xx - yy), xy)
    return F.pad(1.5**2 * F.relu(largest), (1, 1, 1, 1))


def boosting_bins(table, gradient):
    index = ((table * 8).floor().long() + 32).clamp(0, 63)
    bins = table.new_zeros(64, table.shape[1])
    return bins.scatter_add(0, index, gradient[:, None].expand_as(table)).T.cumsum(1)


def hough_lines(edge):
    angles, distances, reach = 180, 512, 6.0
    theta = torch.arange(angles, device=edge.device)[:, None] * (math.pi / angles)
    rho = edge[:, 0] * theta.cos() + edge[:, 1] * theta.sin()
    at = ((rho / reach * 0.5 + 0.5) * distances).clamp(0, distances - 2)
    cell, upper = at.long(), at.frac()
    votes = at.new_zeros(angles, distances)
    return votes.scatter_add_(1, cell, 1 - upper).scatter_add_(1, cell + 1, upper)


def yin_pitch(audio):
    lags, size = 256, audio.shape[1]
    window = size - lags
    spectrum = torch.fft.rfft(audio) * torch.fft.rfft(audio[:, :window], size).conj()
    correlation = torch.fft.irfft(spectrum, size)[:, 1 : lags + 1]
    energy = audio.square().cumsum(1)
    difference = (
        energy[:, window - 1, None] + energy[:, window:] - energy[:, :lags] - 2 * correlation
    )
    return difference * torch.arange(1, lags + 1, device=audio.device) / difference.cumsum(1)


def overlap_add(frames, window):
    quarters = (frames * window).chunk(4, 2)
    signal = sum(F.pad(part, (0, 0, k, 3 - k)) for k, part in enumerate(quarters))
    return (signal.flatten(1).T / 1.5).contiguous()


def skin_mesh(rest, affinity, bones):
    spread = affinity.softmax(1)[:, :, None] * F.pad(rest, (0, 1), value=1.0)[:, None]
    return torch.einsum("vjk,pjrk->pvr", spread, bones).contiguous()


def gelu_bias_grad(x, bias, dy):
    return torch.ops.aten.gelu_backward(dy, x + bias, approximate="tanh").sum(0)


def temporal_shift(clip):
    last, fold = clip.transpose(1, 2), clip.shape[1] // 8
    ahead = F.pad(last[1:, :, :fold], (0, 0, 0, 0, 0, 1))
    behind = F.pad(last[:-1, :, fold : 2 * fold], (0, 0, 0, 0, 1, 0))
    return torch.cat([ahead, behind, last[..., 2 * fold :]], 2).contiguous()


CASES = {
    "late_interaction": (late_interaction, {"DOCS": 37, "DOC_LEN": 53, "QUERY_LEN": 19, "DIM": 44}),
    "mixture_score": (mixture_score, {"frames": 613, "components": 70, "dims": 13}),
    "lattice_boltzmann": (lattice_boltzmann, {"NX": 131, "NY": 77}),
    "nonlocal_means": (nonlocal_means, {"width": 101, "height": 67}),
    "ridge_filter": (ridge_filter, {"W": 163, "H": 95}),
    "boosting_bins": (boosting_bins, {"ROWS": 5003, "FEATURES": 11}),
    "hough_lines": (hough_lines, {"points": 1777}),
    "yin_pitch": (yin_pitch, {"FRAMES": 23, "WINDOW": 301}),
    "overlap_add": (overlap_add, {"channels": 5, "count": 41, "frame_size": 148}),
    "skin_mesh": (skin_mesh, {"VERTICES": 431, "JOINTS": 17, "POSES": 21}),
    "gelu_bias_grad": (gelu_bias_grad, {"tokens": 709, "hidden": 203}),
    "temporal_shift": (temporal_shift, {"T": 5, "C": 43, "PIXELS": 221}),
}
