"""Every element, storage, rank and role against NumPy, at sizes that no group divides."""

import numpy as np
import pytest

import shaderc_tool as gs
from shaderc_tool import api
from shaderc_tool.ir.elements import ELEMENTS, UNORM8

SIZES = {1: (37,), 2: (13, 5), 3: (7, 3, 5)}
STORAGES = {
    "buffer": ("buffer", {}),
    "image": ("texture", {}),
    "sampler": ("texture", {"samplers": True}),
    "desktop image": ("texture", {"target": "gl"}),
}


def kernel_text(name, storage, rank):
    """Reads by coordinates and by linear index, writes, and updates in place."""
    sizes, at = ", ".join(map(str, SIZES[rank])), ", ".join(f"gid.{a}" for a in "xyz"[:rank])
    vector = ["gid.x", "gid.xy", "gid"][rank - 1]
    return f"""
    in {storage} {name} a[{sizes}];
    out {storage} {name} mirrored[{sizes}];
    inout {storage} {name} b[{sizes}];
    kernel k[{sizes}] {{
      int linear = gid.x + $a_w$ * (gid.y + $a_h$ * gid.z);
      $mirrored[$a_w$ * $a_h$ * $a_d$ - 1 - linear] = $a[{at}]$$;
      $b[{vector}] += $a[linear]$$;
    }}"""


def is_supported(element, variant):
    if variant == "buffer" or element.components == 4:
        return True
    if variant == "desktop image":
        return element.components != 3
    return element.components == 1 and not element.is_narrow


def random_cells(rng, element, size):
    shape = (*size[::-1], element.components)[: len(size) + (element.components > 1)]
    dtype = np.dtype(element.channel.code)
    if dtype.kind == "f":
        return (rng.integers(-500, 500, shape) / 8).astype(dtype)
    return rng.integers(*element.channel.range, shape, dtype, endpoint=True)


@pytest.mark.parametrize("variant", ["buffer", "image", "sampler"])
@pytest.mark.parametrize("name", ELEMENTS)
def test_runs_or_names_the_alternative(device, rng, name, variant):
    # OpenCL takes what desktop GL does, as it falls back to buffers.
    takes_all = device.profile.api == "cl" and variant != "buffer"
    is_taken = is_supported(ELEMENTS[name], "desktop image" if takes_all else variant)
    check_element(device, rng, name, variant, is_taken)


@pytest.mark.parametrize("name", ELEMENTS)
def test_desktop_gl_has_more_formats(gl, rng, name):
    check_element(gl, rng, name, "desktop image", is_supported(ELEMENTS[name], "desktop image"))


def check_element(device, rng, name, variant, is_taken):
    element, (storage, options) = ELEMENTS[name], STORAGES[variant]

    def run(rank, inputs=None):
        program = gs.loads(kernel_text(name, storage, rank))
        return device.run(program, inputs, validate=False, **options)

    if not is_taken:
        with pytest.raises(
            gs.CompileError, match=r"(?s)no image format.*a buffer, or a texture of"
        ):
            run(2)
        return
    for rank, size in SIZES.items():
        a, b = random_cells(rng, element, size), random_cells(rng, element, size)
        result = run(rank, {"a": a, "b": b})
        total = a + b
        if element.is_narrow and a.dtype.kind != "f":
            total = np.clip(a.astype(int) + b, *element.channel.range).astype(a.dtype)
        np.testing.assert_array_equal(result["mirrored"], np.flip(a, range(rank)), strict=True)
        np.testing.assert_array_equal(result["b"], total, strict=True)


def test_glslang_accepts_them_all(assert_valid):
    compilations = [
        api.compilation(gs.loads(kernel_text(name, storage, rank)), None, None, **options)
        for name, element in ELEMENTS.items()
        for variant, (storage, options) in STORAGES.items()
        for rank in SIZES
        if is_supported(element, variant)
    ]
    assert len(compilations) == 261
    assert_valid(compilation.plan() for compilation in compilations)


@pytest.mark.parametrize("name", [n for n, e in ELEMENTS.items() if e.components in (1, 2)])
def test_samplers_hold_one_and_two_components(run, rng, name):
    element = ELEMENTS[name]
    a = random_cells(rng, element, (13, 5))
    text = f"""in texture {name} a[13, 5]; out {element.type} b[13, 5];
    kernel k[13, 5] {{ $b[gid.xy] = $a[gid.xy]$$; }}"""
    expected = a / 255 if element.channel == UNORM8 else a
    np.testing.assert_allclose(run(text, {"a": a}, samplers=True)["b"], expected, rtol=1e-6)


@pytest.mark.parametrize("storage", ["buffer", "texture"])
def test_narrow_stores_saturate_and_round(run, storage):
    result = run(f"""
    out {storage} i8vec4 a[1]; out {storage} u16vec4 b[1];
    out {storage} unorm8vec4 c[1]; out {storage} f16vec4 d[1];
    kernel k[1] {{
      $a[0] = ivec4(-1000, 1000, -128, 127)$;
      $b[0] = uvec4(4000000000u, 65536u, 65535u, 7u)$;
      $c[0] = vec4(-1.0, 2.0, 0.2, 0.999)$;
      $d[0] = vec4(0.1, 1.0 / 3.0, 65504.0, -2049.0)$;
    }}""")
    assert result["a"].tolist() == [[-128, 127, -128, 127]]
    assert result["b"].tolist() == [[65535, 65535, 65535, 7]]
    assert result["c"].tolist() == [[0, 255, 51, 255]]
    np.testing.assert_allclose(result["d"], [[0.1, 1 / 3, 65504, -2049]], rtol=2**-10)


@pytest.mark.parametrize("name", ["uint8_t", "u8vec2", "u8vec3", "uint16_t", "u16vec3"])
def test_neighbours_in_one_word_do_not_disturb_each_other(run, name):
    # Neighbouring cells are written by far-apart invocations, and a third are left alone.
    element, count = ELEMENTS[name], 30_011
    before = np.full((count, element.components), 99, element.channel.code).squeeze()
    text = f"""inout {name} a[{count}];
    kernel k[{count}] {{
      int i = gid.x * 7919 % {count};
      if (i % 3 != 0) $a[i] = {element.type}(i % 251)$;
    }}"""
    index = np.arange(count)
    expected = np.where(index % 3, index % 251, 99)
    assert (expected == run(text, {"a": before})["a"].T).all()


@pytest.mark.parametrize("storage", ["buffer", "texture"])
@pytest.mark.parametrize("name", ["vec4", "f16vec4", "float"])
def test_a_write_is_read_back_in_the_same_invocation(run, rng, storage, name):
    a = random_cells(rng, ELEMENTS[name], (33, 9))
    text = f"""inout {storage} {name} a[33, 9];
    kernel k[33, 9] {{ $a[gid.xy] += 1.0$; $a[gid.xy] *= 2.0$; $a[gid.xy] = -$a[gid.xy]$$; }}"""
    np.testing.assert_array_equal(run(text, {"a": a})["a"], -2 * (a + 1))


@pytest.mark.parametrize("storage", ["buffer", "texture"])
@pytest.mark.parametrize(("name", "value"), [("uint", 0), ("i16vec4", -3), ("f16vec4", 1.5)])
def test_clears_precede_every_execution(run, storage, name, value):
    text = f"""out {storage} {name} a[5, 3] = {value};
    kernel k[5, 2] {{ $a[gid.xy] += {ELEMENTS[name].type}(2)$; }}"""
    result = run(text)["a"]
    assert (result[:2] == value + 2).all()
    assert (result[2] == value).all()


def test_half_changes_what_the_host_sees(run, rng):
    a = rng.random((5, 3))
    text = "in vec3 a[5]; out vec3 b[5]; kernel k[5] { $b[gid.x] = $a[gid.x]$ * 2.0$; }"
    result = run(text, {"a": a}, half=True)["b"]
    np.testing.assert_array_equal(result, a.astype(np.float16) * 2, strict=True)


def test_mediump_keeps_indices_and_storage_wide(run, rng):
    a = rng.random(100_003, np.float32)
    text = """param int N; param float gain = 3.0; in float a[N]; out float b[N];
    kernel k[N] { $b[N - 1 - gid.x] = $a[gid.x]$ * gain$; }"""
    np.testing.assert_allclose(run(text, {"a": a}, mediump=True)["b"], a[::-1] * 3, 4e-3, 2e-4)


def test_storage_texture_moves_only_what_it_can():
    program = gs.loads("""
    in vec4 a[4]; in vec3 b[4]; in buffer vec4 c[4]; out uint n[1] = 0;
    kernel k[4] { atomicAdd($n[0]$, uint($a[0].x$ + $b[0].x$ + $c[0].x$)); }""")
    objects = gs.manifest(gs.compile(program, storage="texture"))["objects"]
    assert [o["storage"] for o in objects] == ["texture", "buffer", "buffer", "buffer"]
