"""What each kernel here computes, in PyTorch, and sizes small enough for a software driver."""

import math

import torch
from torch.nn import functional as F


def triangle_update(left, right, gate):
    return gate.sigmoid() * torch.einsum("ikc,jkc->ijc", left, right)


def conv_weight_grad(images, grad):
    size = math.isqrt(images.shape[2])
    images, grad = images.unflatten(2, (size, size)), grad.unflatten(2, (size, size))
    shape = (grad.shape[1], images.shape[1], 3, 3)
    return torch.nn.grad.conv2d_weight(images, shape, grad, padding=1).flatten(2)


def fir_decimate(iq, taps):
    antennas, samples, _ = iq.shape
    rows = F.pad(iq.transpose(1, 2), (len(taps) - 1, 0)).reshape(1, 2 * antennas, -1)
    weight = taps.flip(0).repeat(2 * antennas, 1, 1)
    result = F.conv1d(rows, weight, stride=4, groups=2 * antennas)[0, :, : samples // 4]
    return result.unflatten(0, (antennas, 2)).transpose(1, 2).contiguous()


def rms_norm_backward(x, dy, gamma):
    rstd = torch.rsqrt(x.square().mean(1, keepdim=True) + 1e-5)
    scaled = dy * gamma
    return rstd * torch.addcmul(scaled, x, rstd**2 * (scaled * x).mean(1, keepdim=True), value=-1)


def white_balance(photo):
    rgb = photo[..., :3]
    exposed = (rgb.amax(-1, keepdim=True) < 0.98) & (rgb.amin(-1, keepdim=True) > 0.02)
    sums = (photo * exposed).sum((0, 1)) + 1e-6
    is_colour = torch.arange(4, device=photo.device) < 3
    return torch.where(is_colour, (photo * (sums[1] / sums)).clamp(0, 1), photo)


def trend_map(temperature):
    n = temperature.shape[0]
    mean_t = (n - 1) / 24
    t = torch.arange(n, device=temperature.device) / 12 - mean_t
    sxx = n * (n * n - 1) / (12 * 144)
    variance, mean = torch.var_mean(temperature, 0, correction=0)
    slope = torch.tensordot(t, temperature, 1) / sxx
    sigma = ((n * variance - slope**2 * sxx) / (n - 2)).sqrt()
    return torch.stack([slope, mean - slope * mean_t, sigma, slope * sxx**0.5 / sigma], -1)


def demosaic(raw):
    def mirrored(plane):
        return F.pad(plane[None], (1, 1, 1, 1), mode="reflect")[0]

    h, w = raw.shape
    odd_x = torch.arange(w, device=raw.device) % 2 == 1
    odd_y = torch.arange(h, device=raw.device)[:, None] % 2 == 1
    p = mirrored(raw)
    left, right, up, down = p[1:-1, :-2], p[1:-1, 2:], p[:-2, 1:-1], p[2:, 1:-1]
    along_edge = torch.where((left - right).abs() < (up - down).abs(), left + right, up + down)
    g = torch.where(odd_x ^ odd_y, raw, 0.5 * along_edge)
    here = raw - g
    p = mirrored(here)
    pairs = 0.5 * (p[:, :-2] + p[:, 2:])
    beside, corners = pairs[1:-1], 0.5 * (pairs[:-2] + pairs[2:])
    upright = 0.5 * (p[:-2, 1:-1] + p[2:, 1:-1])
    r = g + torch.where(odd_y, corners.where(odd_x, upright), beside.where(odd_x, here))
    b = g + torch.where(odd_y, here.where(odd_x, beside), upright.where(odd_x, corners))
    rgb = [1.6 * r - 0.4 * g - 0.2 * b, 1.5 * g - 0.3 * r - 0.2 * b, 1.5 * b - 0.5 * g]
    return torch.stack(rgb, -1).clamp(0.001, 1.0) ** (1 / 2.2)


def multigrid_descent(guess, rhs):
    def around(u):
        p = F.pad(u, (1, 1, 1, 1))
        return p[1:-1, :-2] + p[1:-1, 2:] + p[:-2, 1:-1] + p[2:, 1:-1]

    u = guess
    for _ in range(2):
        u = torch.lerp(u, 0.25 * (around(u) + rhs), 0.8)
    residual = rhs + around(u) - 4 * u
    rows = residual[:-2:2] + 2 * residual[1:-1:2] + residual[2::2]
    return (rows[:, :-2:2] + 2 * rows[:, 1:-1:2] + rows[:, 2::2]) / 16


def lidar_overhead(cloud):
    grid = 512
    cell = (cloud[:, :2] * 64).floor().long() + grid // 2
    inside = ((cell >= 0) & (cell < grid)).all(1)
    index = torch.where(inside, cell[:, 1] * grid + cell[:, 0], grid * grid)
    bins = grid * grid + 1  # Points outside land in a last bin that is then dropped.
    z, reflectance = ((cloud[:, 2:] * 1024).trunc() / 1024).unbind(1)
    top = z.new_full((bins,), -math.inf).scatter_reduce_(0, index, z, "amax")
    shine = z.new_zeros(bins).index_add_(0, index, reflectance)
    hits = z.new_zeros(bins).index_add_(0, index, torch.ones_like(z))
    features = torch.stack([top.where(hits > 0, 0.0), shine / hits.clamp(min=1), hits.log1p()], -1)
    return features[:-1].view(grid, grid, 3)


def split_heads_rope(qkv, cosines, sines):
    tokens, half = cosines.shape
    parts = qkv.view(tokens, 3, -1, 2 * half).permute(1, 2, 0, 3)
    a, b = parts[:2].chunk(2, -1)
    turned = torch.cat([a * cosines - b * sines, b * cosines + a * sines], -1)
    return torch.cat([turned, parts[2:]]).flatten(0, 1)


def corner_turn(cube):
    window = torch.hann_window(cube.shape[0], device=cube.device)
    return (cube.permute(2, 1, 0, 3) * window[:, None]).contiguous()


def ray_composite(field):
    thickness = F.relu(field[..., 3]) * 0.03125
    depth = thickness.cumsum(1)
    weights = torch.exp(thickness - depth) * (1 - torch.exp(-thickness))
    colour = (weights[..., None] * field[..., :3].sigmoid()).sum(1)
    clear = torch.exp(-depth[:, -1:])
    return torch.cat([colour + clear, 1 - clear], -1)


CASES = {
    "triangle_update": (triangle_update, {"residues": 45, "channels": 37}),
    "conv_weight_grad": (conv_weight_grad, {"BATCH": 5, "SIZE": 13, "C_IN": 19, "C_OUT": 35}),
    "fir_decimate": (fir_decimate, {"antennas": 5, "samples": 4102, "ntaps": 67}),
    "rms_norm_backward": (rms_norm_backward, {"T": 157, "D": 419}),
    "white_balance": (white_balance, {"width": 331, "height": 269}),
    "trend_map": (trend_map, {"LON": 43, "LAT": 19, "MONTHS": 277}),
    "demosaic": (demosaic, {"W": 142, "H": 94}),
    "multigrid_descent": (multigrid_descent, {"NX": 151, "NY": 107}),
    "lidar_overhead": (lidar_overhead, {"POINTS": 100003}),
    "split_heads_rope": (split_heads_rope, {"n_tokens": 83, "n_heads": 5, "head_dim": 44}),
    "corner_turn": (corner_turn, {"RX": 7, "RANGES": 101, "PULSES": 75}),
    "ray_composite": (ray_composite, {"rays": 523, "steps": 141}),
}
