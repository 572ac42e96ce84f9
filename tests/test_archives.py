"""`-i FILE.npz` and `-i FILE.safetensors`."""

import io
import json
import zipfile

import ml_dtypes
import numpy as np
import pytest
from safetensors.numpy import save_file

DENSE = """param int N; param int M;
in float x[N]; in float fc_0_weight[N, M]; in float bias[M]; out float y[M];
kernel k[M] {
  float sum = $bias[gid.x]$;
  for (int i = 0; i < N; ++i) sum += $x[i]$ * $fc_0_weight[i, gid.x]$;
  $y[gid.x] = sum$;
}"""
X, WEIGHT, BIAS = np.arange(3.0), np.arange(6.0).reshape(2, 3) / 4, np.array([0.5, -8])
TENSORS = {"x": X, "fc.0.weight": WEIGHT, "bias": BIAS, "steps": np.array(7)}
SAVERS = {
    "m.npz": lambda tensors, path: np.savez(path, **tensors),
    "small.npz": lambda tensors, path: np.savez_compressed(path, **tensors),
    "m.safetensors": save_file,
}


@pytest.fixture
def dense(cli, folder):
    (folder / "k.tmpl").write_text(DENSE)

    def run(*inputs, status=0):
        given = [word for each in inputs for word in ("-i", each)]
        result = cli("run", "--no-validate", "-O0", *given, "-o", "y=y.npy", status=status)
        return result.stderr if status else np.load("y.npy")

    return run


@pytest.mark.parametrize(
    ("file", "dtype"),
    [
        ("m.npz", ">f8"),
        ("small.npz", "f2"),
        *(("m.safetensors", t) for t in ("f4", "f2", ml_dtypes.bfloat16)),
    ],
)
def test_a_file_gives_every_input_that_it_names(dense, file, dtype):
    SAVERS[file]({name: array.astype(dtype) for name, array in TENSORS.items()}, file)
    assert (dense(file) == WEIGHT @ X + BIAS).all()


def test_a_named_input_wins_and_files_add_up(dense, folder):
    (folder / "lr=0.1").mkdir()
    np.savez("lr=0.1/a.npz", x=np.zeros(9), **{"fc/0/weight": np.asfortranarray(WEIGHT)})
    save_file({"bias": BIAS}, "b.safetensors")
    np.savez("only.npz", X)
    assert (dense("x=only.npz", "./lr=0.1/a.npz", "b.safetensors") == WEIGHT @ X + BIAS).all()


@pytest.mark.parametrize("command", [["bench"], ["tune", "--budget", "0.05"]])
def test_the_timing_commands_take_them(dense, cli, command):
    np.savez("m.npz", **TENSORS)
    result = cli(*command, "--no-validate", "-i", "m.npz", "--json")
    assert json.loads(result.stdout)["format"] == 1 and "random" not in result.stderr


def test_a_missing_input_names_the_near_misses(dense):
    np.savez("m.npz", **{"x": X, "fc.0.weights": WEIGHT, "model.head.bias": BIAS})
    said = dense("m.npz", status=1)
    assert "the input 'fc_0_weight' is not given; 'm.npz' has 'fc.0.weights'" in said
    assert "the input 'bias' is not given; 'm.npz' has 'model.head.bias'" in said


def test_an_exact_name_wins_and_two_loose_ones_are_refused(dense):
    np.savez("m.npz", **TENSORS, fc_0_weight=2 * WEIGHT)
    assert (dense("m.npz") == 2 * WEIGHT @ X + BIAS).all()
    np.savez("m.npz", **TENSORS, **{"fc/0/weight": WEIGHT})
    assert "both 'fc.0.weight' and 'fc/0/weight'" in dense("m.npz", status=1)


def test_objects_are_never_unpickled(dense):
    np.savez("m.npz", **TENSORS, config=np.array({"unused": 1}))
    assert (dense("m.npz") == WEIGHT @ X + BIAS).all()
    np.savez("m.npz", **TENSORS | {"x": np.array([1, 2, None])})
    assert "'x' holds Python objects" in dense("m.npz", status=1)


@pytest.mark.parametrize("file", SAVERS)
def test_a_truncated_file_is_refused(dense, folder, file):
    SAVERS[file](TENSORS, file)
    whole = (folder / file).read_bytes()
    for length in (0, 5, len(whole) // 2, len(whole) - 1):
        (folder / file).write_bytes(whole[:length])
        assert f"cannot read '{file}'" in dense(file, status=1)


def test_a_shape_that_the_data_does_not_fill_allocates_nothing(dense):
    head = io.BytesIO()
    np.lib.format.write_array_header_1_0(
        head, {"descr": "<f4", "fortran_order": False, "shape": (2**50,)}
    )
    np.savez("m.npz", **{"fc.0.weight": WEIGHT, "bias": BIAS})
    with zipfile.ZipFile("m.npz", "a") as archive:
        archive.writestr("x.npy", head.getvalue())
    assert "'x' is too short for its shape" in dense("m.npz", status=1)


def test_an_output_does_not_overwrite_one(dense, cli):
    save_file(TENSORS, "m.safetensors")
    result = cli("pack", "-i", "m.safetensors", "-o", "m.safetensors", status=1)
    assert "would overwrite the input" in result.stderr
