"""What phones get by default: few loads, right results, and nothing spilled."""

import kernel_generator
import operations
import pytest
from phone_counts import CONTRACTIONS, FILES, PRECISIONS, share_of_loads

import shaderc_tool as gs


@pytest.mark.parametrize("precision", PRECISIONS)
@pytest.mark.parametrize("phone", ["Mali-G76", "Adreno 750"])
def test_contractions_make_at_most_half_the_loads(phone, precision):
    shares = {each: share_of_loads(*each, phone, **PRECISIONS[precision]) for each in CONTRACTIONS}
    assert max(shares.values()) <= 0.5, shares


@pytest.mark.parametrize("phone", ["Mali-G76", "Adreno 630"])
@pytest.mark.parametrize(
    ("make", "keywords"),
    [(operations.conv, {"size": 3, "pad": 1}), (operations.conv_3x3, {})],
    ids=["direct", "winograd"],
)
def test_their_convolutions_equal_numpys(device, phone, make, keywords):
    case = make(61, 67, 6, 30, **keywords)
    with gs.open_device(device.name, like=phone) as imitation:
        result = imitation.run(case.program, case.inputs, case.params, validate=False)
    assert case.error(result["dst"]) < 2e-5


@pytest.mark.parametrize("seed", range(100, 110))
def test_random_kernels_under_a_phones_passes(seed):
    with gs.open_device("gl", like="Mali-G76") as imitation:
        assert "work group" in kernel_generator.check(imitation, seed)


HOARDER = """tune int ROWS = {32, 16, 8, 4}; tune int GROUP = {512, 64};
in vec4 a[4096]; out vec4 o[4096];
kernel k[512] workgroup(GROUP) {
  vec4 sums[ROWS];
  for (int row = 0; row < ROWS; ++row) sums[row] = vec4(0.0);
  for (int i = 0; i < 100; ++i) for (int row = 0; row < ROWS; ++row) sums[row] += $a[i + row]$;
  for (int row = 0; row < ROWS; ++row) $o[gid.x * ROWS + row & 4095] = sums[row]$;
}"""


@pytest.mark.parametrize(
    ("device_name", "rows", "group"),
    [(None, 32, 64), ("NVIDIA H100", 32, 512), ("Adreno 750", 16, 64), ("Mali-G610", 8, 64)],
)
def test_tune_constants_default_to_values_that_fit_the_registers(device_name, rows, group):
    plan = gs.compile(gs.loads(HOARDER), device=device_name, validate=False)
    assert plan.tuned == {"ROWS": rows, "GROUP": group}


def test_a_pinned_tune_constant_stays():
    plan = gs.compile(gs.loads(HOARDER), device="Mali-G610", params={"ROWS": 32}, validate=False)
    assert plan.tuned == {"ROWS": 32, "GROUP": 64}


@pytest.mark.phones
@pytest.mark.parametrize(
    ("phone", "precision"),
    [
        ("Mali-G52", "fp16"),
        ("Mali-G76", "fp32"),
        ("Mali-G610", "fp32"),
        ("Adreno 630", "fp32"),
        ("Adreno 750", "fp16"),
    ],
)
def test_nothing_spills(phone, precision):
    found = gs.stats(list(map(gs.load, FILES)), device=phone, **PRECISIONS[precision])
    assert len(found.shaders) >= len(FILES)
    assert found.spilling == []
