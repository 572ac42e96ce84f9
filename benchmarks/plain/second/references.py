"""What each kernel here computes, in PyTorch, and sizes small enough for a software driver."""

import torch
from torch.nn import functional as F


def column_stats(table):
    std, mean = torch.std_mean(table, dim=0, unbiased=False)
    return torch.stack([mean, std, table.amin(0), table.amax(0)], -1)


def best_class(scores):
    best, winner = scores.max(1)
    return torch.stack([best, winner.float()], -1)


def covariance(data):
    centred = data - data.mean(0)
    return centred.T @ centred / (data.shape[0] - 1)


def nearest_point(scan, model):
    squares = sum((scan[:, None, i] - model[None, :, i]) ** 2 for i in range(3))
    return squares.amin(1).sqrt()


def strided_conv(image, weight, bias):
    weight = weight.view(*weight.shape[:2], 5, 5)
    return F.leaky_relu(F.conv2d(image[None], weight, bias, stride=2, padding=2), 0.2)[0]


def bloom(scene):
    h, w, _ = scene.shape
    planes = scene.permute(2, 0, 1)[None]
    if h % 2 or w % 2:
        planes = F.pad(planes, (0, w % 2, 0, h % 2), mode="replicate")
    bright = F.relu(F.avg_pool2d(planes, 2) - 0.5)
    glow = F.avg_pool2d(bright, 5, stride=1, padding=2)
    glow = F.interpolate(glow, scale_factor=2, mode="nearest")[0, :, :h, :w].permute(1, 2, 0)
    return F.softsign(scene + 0.8 * glow).contiguous()


def morph_open(img):
    eroded = -F.max_pool2d(-img[None, None], 5, stride=1, padding=2)
    return img - F.max_pool2d(eroded, 5, stride=1, padding=2)[0, 0]


def density_map(points):
    cell = (points * 16).floor().long() + 32
    inside = ((cell >= 0) & (cell < 64)).all(1)
    index = (cell[:, 1] * 64 + cell[:, 0]) % 4096  # Points outside add 0, wherever they land.
    counts = torch.zeros(4096, dtype=torch.int32, device=points.device)
    return counts.scatter_add(0, index, inside.int()).view(64, 64)


def pixel_shuffle(src):
    planes, h, w = src.shape
    cells = src.view(planes // 4, 2, 2, h, w).permute(3, 1, 4, 2, 0)
    return cells.contiguous().view(2 * h, 2 * w, planes // 4)


CASES = {
    "column_stats": (column_stats, {"ROWS": 311, "COLS": 173}),
    "best_class": (best_class, {"SAMPLES": 307, "CLASSES": 211}),
    "group_norm": (
        lambda x, gamma, beta: F.group_norm(x, 8, gamma, beta),
        {"B": 3, "C": 24, "HW": 323},
    ),
    "batched_product": (
        lambda lhs, rhs: torch.bmm(lhs, rhs),
        {"batch": 5, "m": 37, "n": 43, "k": 51},
    ),
    "covariance": (covariance, {"N": 211, "D": 75}),
    "pairwise_distance": (
        lambda queries, items: torch.cdist(queries, items),
        {"numQueries": 83, "numItems": 141, "dim": 35},
    ),
    "nearest_point": (nearest_point, {"P": 401, "Q": 267}),
    "strided_conv": (strided_conv, {"W": 39, "H": 27, "CIN": 7, "COUT": 11}),
    "bloom": (bloom, {"width": 133, "height": 91}),
    "morph_open": (morph_open, {"W": 157, "H": 99}),
    "density_map": (density_map, {"count": 40003}),
    "pixel_shuffle": (pixel_shuffle, {"C": 7, "H": 23, "W": 41}),
}
