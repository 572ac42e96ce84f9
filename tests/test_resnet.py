"""examples/resnet18.tmpl with random weights. benchmarks/network.py compares it with PyTorch."""

import subprocess

import numpy as np
import operations
import pytest
import resnet18
from test_header import build

import shaderc_tool as gs


@pytest.fixture(scope="module")
def network(gl, examples):
    """The file, its inputs, NumPy's logits, and those of a run."""
    rng = np.random.default_rng(7)
    weights = {"fc.weight": rng.normal(size=(1000, 512)), "fc.bias": rng.normal(size=1000)}

    def conv(x, name, norm, size, outputs, stride=1):
        shape = (outputs, x.shape[2], size, size)
        filters = rng.standard_normal(shape, np.float32) / np.float32(size * x.shape[2] ** 0.5)
        weights[f"{name}.weight"] = filters
        gain, shift, mean, variance = (
            weights.setdefault(f"{norm}.{part}", rng.random(outputs, np.float32) + 0.5)
            for part in ("weight", "bias", "running_mean", "running_var")
        )
        taps = operations.windows(x, size, stride, size // 2)
        total = sum(np.tensordot(values, filters[:, :, y, z], (2, 1)) for (y, z), values in taps)
        return (total - mean) / np.sqrt(variance + 1e-5) * gain + shift

    photo = rng.integers(0, 256, (448, 470, 4), np.uint8)
    square = photo[:, 11:459, :3].reshape(224, 2, 224, 2, 3).mean((1, 3)) / 255
    x = np.float32((square - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225])
    x = conv(x, "conv1", "bn1", 7, 64, 2).clip(0)
    x = np.max([values for _, values in operations.windows(x, 3, 2, 1)], 0)
    for stage, block in np.ndindex(4, 2):
        name, stride = f"layer{stage + 1}.{block}", 2 if stage and not block else 1
        inner = conv(x, f"{name}.conv1", f"{name}.bn1", 3, 64 << stage, stride).clip(0)
        if stride > 1:
            x = conv(x, f"{name}.downsample.0", f"{name}.downsample.1", 1, 64 << stage, stride)
        x = (conv(inner, f"{name}.conv2", f"{name}.bn2", 3, 64 << stage) + x).clip(0)
    expected = weights["fc.weight"] @ x.mean((0, 1)) + weights["fc.bias"]
    program, inputs = gs.load(examples / "resnet18.tmpl"), resnet18.converted(weights)
    logits = gl.run(program, inputs | {"photo": photo}, validate=False)["logits"].ravel()
    return program, inputs, photo, expected, logits


def test_it_equals_numpys(network):
    *_, expected, logits = network
    np.testing.assert_allclose(logits, expected, atol=1e-4 * np.abs(expected).max())


@pytest.mark.phones
def test_it_equals_numpys_on_vulkan(network, vk):
    program, inputs, photo, expected, _ = network
    logits = vk.run(program, inputs | {"photo": photo})["logits"].ravel()
    np.testing.assert_allclose(logits, expected, atol=1e-4 * np.abs(expected).max())


@pytest.mark.parametrize("target", ["gles", "vulkan"])
def test_it_runs_from_c_with_packed_weights(network, tmp_path, target):
    program, inputs, photo, _, logits = network
    (tmp_path / "weights.bin").write_bytes(gs.pack(program, inputs))
    app = build(tmp_path, "classify.c", {"k": program}, target)
    command = [app, tmp_path / "weights.bin", "470", "448"]
    result = subprocess.run(command, input=photo.tobytes(), capture_output=True)
    assert result.returncode == 0, result.stderr
    from_c = np.frombuffer(result.stdout, np.float32)
    np.testing.assert_allclose(from_c, logits, atol=1e-5 * np.abs(logits).max())
