"""The header on an app's own Vulkan device, under the validation layers."""

import subprocess

import numpy as np
import pytest
from test_header import APPS, CPP, STRICT, C, build, call, scenarios

import shaderc_tool as gs

pytestmark = pytest.mark.vk


@pytest.fixture(
    scope="module", params=[(C, 2, True), (CPP, 20, False)], ids=["pushed", "uniform-block-c++"]
)
def app(request, tmp_path_factory):
    compiler, offsets, samplers = request.param
    program = gs.load(APPS / "engine.tmpl", defines={"OFFSETS": str(offsets)})
    folder = tmp_path_factory.mktemp("vk")
    return build(folder, "vk_app.c", {"k": program}, "vulkan", compiler, samplers=samplers)


@pytest.mark.parametrize("scenario", scenarios("vk_app.c"))
def test_an_engine(app, scenario):
    call(app, scenario)


def test_it_needs_no_prototype_and_no_library(cli, folder):
    for name, target in [("a", "vulkan"), ("b", "vulkan"), ("c", "gles")]:
        cli("compile", "-", "--target", target, "-o", f"{name}.h", stdin="kernel k[1] {}")
    (folder / "main.c").write_text("""#include <vulkan/vulkan.h>
    #include "c.h"
    #include "a.h"
    #include "b.h"
    int main(void) {
      static gpushade_vk_setup setup;
      const a_params params = a_defaults();
      gpushade_vk vk;
      if (!gpushade_vk_create(&vk, a_pipeline(), &params, &setup)) gpushade_vk_run(&vk, &params);
      return puts(vk.error) < 0;
    }\n""")
    call(*C, *STRICT, "-DVK_NO_PROTOTYPES", "main.c", "-o", "main")
    assert b"the setup needs get_instance_proc_addr" in call("./main")


def test_the_device_gets_the_features_that_shaders_need(tmp_path):
    """The app enables only those that the header lists, and the layers check each capability."""
    program = gs.loads("""#extension GL_KHR_shader_subgroup_ballot : require
    #extension GL_EXT_shader_explicit_arithmetic_types : require
    param dvec3 far[2] = dvec3[](dvec3(0.0), dvec3(1.0, 2.0, 16777217.0lf)); out float o[3];
    kernel k[1] workgroup(1) {
      $o[0] = float(far[1].z - 16777216.0lf)$;
      $o[1] = float(float16_t(float(far[1].y) + 2047.0))$;
      $o[2] = subgroupBroadcastFirst(float(far[1].y))$;
    }""")
    required = gs.manifest(gs.compile(program, target="vulkan"))["requires"]
    assert required["features"] == ["shaderFloat16", "shaderFloat64"]
    printed = call(build(tmp_path, "run_once.c", {"k": program}, "vulkan"))
    np.testing.assert_allclose(np.frombuffer(printed, np.float32), [1, 2048.5, 2], 3e-4)


def test_layers_and_buffers_that_take_several_transfers(tmp_path, rng):
    program = gs.loads("""inout texture uvec4 thin[300, 300, 13]; inout texture uvec4 wide[1030, 1030, 2];
    inout buffer uint words[4200001];
    kernel k[1] { $thin[0, 0, 12] += 1u$; $wide[0, 1029, 1] += 1u$; $words[4200000] += 1u$; }""")
    shapes = (13, 300, 300, 4), (2, 1030, 1030, 4), 4200001
    thin, wide, words = arrays = [rng.integers(0, 1 << 30, shape, np.uint32) for shape in shapes]
    app = build(tmp_path, "run_once.c", {"k": program}, "vulkan")
    printed = subprocess.check_output([app], input=b"".join(arrays))
    thin[12, 0, 0] += 1
    wide[1, 1029, 0] += 1
    words[-1] += 1
    assert np.array_equal(np.frombuffer(printed, np.uint32), np.concatenate(arrays, axis=None))


def test_a_run_fails_exactly_when_its_loops_were_cut_short(tmp_path):
    program = gs.load(APPS / "loops.tmpl")
    app = build(tmp_path, "run_once.c", {"k": program}, "vulkan", device="llvmpipe")
    for rounds in (100, 70000):
        ones = np.ones(8, np.int32).tobytes()
        result = subprocess.run([app, "rounds", str(rounds)], input=ones, capture_output=True)
        if result.returncode:
            assert rounds > 65535
            assert b"ran out of this driver's loop budget" in result.stderr
        else:
            assert set(np.frombuffer(result.stdout, np.int32)) == {rounds}
