"""`open_device(like=)`: the user's kernels fit the imitated device, and ours the real one."""

import json

import numpy as np
import pytest

import shaderc_tool as gs

WIDE = gs.loads("out int o[1]; kernel k[1] workgroup(256) { $o[0] = 1$; }")
FOUR_BUFFERS = """param int N = 3; in int a[8]; in int b[8]; in int c[8]; out int o[8];
kernel k[8] {
  int sum = $b[gid.x]$ + $c[gid.x]$;
  for (int i = 0; i < N; ++i) sum += $a[gid.x]$;
  $o[gid.x] = sum$;
}"""
INPUTS = dict.fromkeys("abc", np.arange(8))


def saved(folder, **limits):
    path = folder / "small.json"
    path.write_text(json.dumps({"format": 1, "renderer": "Acme 9", "limits": limits}))
    return path


@pytest.mark.parametrize("selector", ["gl", "cl"])
@pytest.mark.parametrize("form", [str, lambda path: path, gs.profile])
def test_a_saved_profile_is_imitated(folder, selector, form):
    with (
        gs.open_device(selector, like=form(saved(folder, max_invocations=48))) as device,
        pytest.raises(gs.LimitError, match=r"of 48: max_invocations from the profile small\.json"),
    ):
        device.run(WIDE, validate=False)


def test_a_live_device_is_imitated(gl):
    for like in gl, gl.name:
        with gs.open_device("cl", like=like) as device:
            assert device.profile.renderer == gl.profile.renderer
        with gs.open_device("gl", like=like) as device:
            assert device.profile.limits == gl.profile.limits
            assert device.run(WIDE, validate=False)["o"].tolist() == [1]


def test_a_missing_profile_is_an_error(folder):
    with pytest.raises(gs.DeviceError, match=r"missing\.json"):
        gs.open_device("gl", like="missing.json")


def test_a_name_is_imitated_under_the_api_that_runs():
    with gs.open_device("cl", like="Mali-G76") as device:
        assert device.run(WIDE, validate=False)["o"].tolist() == [1]
    with (
        gs.open_device("gl", like="Mali-G76") as device,
        pytest.raises(gs.LimitError, match="Mali G76 under gles"),
    ):
        device.run(WIDE, validate=False)


@pytest.mark.parametrize("selector", ["gl", "cl"])
@pytest.mark.parametrize("check", [False, True])
def test_hidden_buffers_do_not_count_but_the_users_do(folder, selector, check):
    five = FOUR_BUFFERS.replace("out", "in int d[8]; out").replace("$b[", "$d[gid.x]$ + $b[")
    like = saved(folder, max_storage_blocks=4, max_storage_block_bytes=32, max_invocations=8)
    with gs.open_device(selector, like=like) as device:
        result = device.run(gs.loads(FOUR_BUFFERS), INPUTS, check=check, validate=False)
        np.testing.assert_array_equal(result["o"], 5 * np.arange(8))
        with pytest.raises(gs.LimitError, match="is 5, over the limit of 4"):
            device.run(gs.loads(five), INPUTS | {"d": INPUTS["a"]}, check=check, validate=False)


def test_a_check_takes_the_tune_values_that_fit_the_imitated_device():
    program = gs.loads(
        "tune int G = {256, 64}; out int o[1]; kernel k[1] workgroup(G) { $o[0] = G$; }"
    )
    with gs.open_device("gl", like="Mali-G76") as device:
        assert device.run(program, check=True, validate=False)["o"].tolist() == [64]


def test_the_tuners_own_kernels_do_not_count(folder):
    (folder / "k.tmpl").write_text("out int o[64]; kernel k[64] { $o[gid.x] = gid.x$; }")
    like = saved(folder, max_storage_blocks=1, max_storage_block_bytes=256)
    with gs.open_device("gl", like=like) as device:
        gs.tune(device, gs.load("k.tmpl"), budget=0.2)
        assert device.prepare(gs.load("k.tmpl")).plan.is_tuned


def test_the_real_drivers_workarounds_stay_in_force(device):
    in_force = {name: quirk for name, quirk in device.profile.quirks.items() if quirk.value}
    phone = gs.profile("Mali-G76")
    switched_off = {name: quirk._replace(value=0) for name, quirk in in_force.items()}
    with gs.open_device(device.name, like=phone._replace(quirks=phone.quirks | switched_off)) as d:
        assert d.profile.quirks == phone.quirks | in_force


def test_the_real_drivers_extensions_are_not_the_imitated_devices():
    program = gs.loads("""out int o[1] = 0;
    kernel k[1] {
    #ifdef GL_KHR_debug
      $o[0] = 1$;
    #endif
    }""")
    for like, expected in (None, 1), ("Mali-G76", 0):
        with gs.open_device("gl", like=like) as device:
            assert device.run(program, validate=False)["o"].tolist() == [expected]


@pytest.mark.parametrize("selector", ["gl", "cl"])
def test_a_loop_may_copy_an_array_of_integers_where_steps_are_hidden(selector):
    program = gs.loads("""in int a[3]; out int o[3];
    kernel k[3] {
      int pair[2] = int[](0, 1);
      while (pair[1] < $a[gid.x]$) pair = int[](pair[1], pair[0] + pair[1]);
      $o[gid.x] = pair[1]$;
    }""")
    with gs.open_device(selector, like="NVIDIA H100") as device:
        assert device.run(program, {"a": np.array([1, 6, 100])})["o"].tolist() == [1, 8, 144]
