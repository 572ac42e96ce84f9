"""`run --check` on whole kernels: bugs that people really ship, and sound code that looks like them."""

import numpy as np
import pytest

import shaderc_tool as gs

HEAD = "in vec4 src[32]; out vec4 dst[32];\n"


@pytest.fixture
def inputs(rng):
    """Colours a little out of gamut, with a black pixel and a grey one."""
    src = rng.uniform(-0.1, 1.1, (32, 4))
    src[3], src[7] = 0.0, 0.5
    return {"src": src}


BUGGY = {
    "gamma after sharpening": (
        "the base",
        """kernel k[32] { vec4 c = 2.0 * $src[gid.x]$ - $src[max(gid.x - 1, 0)]$;
          $dst[gid.x] = clamp(pow(c, vec4(1.0 / 2.2)), 0.0, 1.0)$; }""",
    ),
    "a normal on flat ground": (
        "the vector has length 0",
        """kernel k[32] { vec2 slope = $src[gid.x]$.xy - $src[gid.x]$.zw;
          $dst[gid.x] = vec4(max(dot(normalize(slope), vec2(0.6, 0.8)), 0.0))$; }""",
    ),
    "the hue of grey": (
        "both arguments are 0",
        """float hue(vec3 c) { return atan(1.732 * (c.g - c.b), 2.0 * c.r - c.g - c.b); }
        kernel k[32] { $dst[gid.x] = vec4(hue($src[gid.x]$.rgb))$; }""",
    ),
    "a vignette with falling edges": (
        "the first edge 0.8",
        "param float outer = 0.8; kernel k[32] { $dst[gid.x] = $src[gid.x]$ * smoothstep(outer, 0.2, float(gid.x) / 32.0)$; }",
    ),
    "log-average luminance": (
        "log(0.0)",
        """kernel k[32] { float s = 0.0; for (int i = 0; i < 32; ++i) s += log(abs($src[i]$.g));
          $dst[gid.x] = vec4(exp(s / 32.0))$; }""",
    ),
    "unpremultiplying a clear pixel": (
        "an operand is NaN",
        "kernel k[32] { vec4 c = $src[gid.x]$; $dst[gid.x] = vec4(clamp(c.rgb / c.a, 0.0, 1.0), c.a)$; }",
    ),
    "a rotation by 0 bits": (
        ">> 32",
        """uint rotate(uint x, uint n) { return x << n | x >> 32u - n; }
        kernel k[32] { $dst[gid.x] = $src[rotate(77u, uint(gid.x)) % 32u]$$; }""",
    ),
    "the mean of an empty set": (
        "0 / 0",
        """kernel k[32] { int sum = 0, count = 0;
          for (int i = 0; i < gid.x; ++i) if ($src[i]$.x > 0.5) { sum += i; count++; }
          $dst[gid.x] = vec4(sum / count)$; }""",
    ),
    "a histogram of more bins than invocations": (
        "'bins' is read at",
        """shared uint bins[64];
        kernel k[32] workgroup(32) { bins[gid.x] = 0u; barrier();
          atomicAdd(bins[int(clamp($src[gid.x]$.x, 0.0, 0.99) * 64.0)], 1u); barrier();
          $dst[gid.x] = vec4(bins[gid.x])$; }""",
    ),
    "a tile whose halo is not loaded": (
        "'tile' is read at [0]",
        """shared vec4 tile[18];
        kernel k[32] workgroup(16) { uint i = gl_LocalInvocationID.x + 1u; tile[i] = $src[gid.x]$; barrier();
          $dst[gid.x] = tile[i - 1u] + tile[i]$; }""",
    ),
    "a reduction that counts on lockstep": (
        "a race on 'part'",
        """shared vec4 part[32];
        kernel k[32] workgroup(32) { part[gid.x] = $src[gid.x]$; barrier();
          for (int s = 16; s > 0; s >>= 1) if (gid.x < s) part[gid.x] += part[gid.x + s];
          barrier(); $dst[gid.x] = part[0]$; }""",
    ),
    "accumulators that are cleared in part": (
        "'sums' is read at",
        """kernel k[8] { vec4 sums[4]; for (int j = 0; j < 3; ++j) sums[j] = vec4(0);
          for (int i = 0; i < 32; ++i) sums[i % 4] += $src[i]$;
          for (int j = 0; j < 4; ++j) $dst[4 * gid.x + j] = vec4(greaterThan(sums[j], vec4(4)))$; }""",
    ),
}

SOUND = {
    "sRGB by a boolean mix": """vec3 encoded(vec3 c) {
          bvec3 is_dark = lessThan(c, vec3(0.0031308));
          vec3 high = 1.055 * pow(c, vec3(1.0 / 2.4)) - 0.055, low = 12.92 * c;
          return mix(high, low, is_dark); }
        kernel k[32] { $dst[gid.x] = vec4(encoded($src[gid.x]$.rgb), 1)$; }""",
    "a ray that misses a sphere": """kernel k[32] { vec4 c = $src[gid.x]$;
          float d = c.x * c.x - c.y, root = sqrt(d), near = -c.x - root, far = -c.x + root;
          bool hits = d >= 0.0 && far > 0.0;
          $dst[gid.x] = hits ? vec4(near, far, 0, 1) : vec4(0)$; }""",
    "Fresnel's fifth power": "kernel k[32] { $dst[gid.x] = pow(1.0 - $src[gid.x]$, vec4(5.0))$; }",
    "gamma on a vector whose alpha is dropped": """kernel k[32] { vec4 c = $src[gid.x]$;
          $dst[gid.x] = vec4(pow(vec4(abs(c.rgb), c.a), vec4(2.2)).rgb, c.a)$; }""",
    "entropy, with zeros skipped": """kernel k[32] { float h = 0.0;
          for (int i = 0; i < 32; ++i) { float p = $src[i]$.x; if (p <= 0.0) continue; h -= p * log2(p); }
          $dst[gid.x] = vec4(h)$; }""",
    "a maximum that starts at minus infinity": """kernel k[32] { vec4 m = vec4(uintBitsToFloat(0xff800000u));
          for (int i = 0; i <= gid.x; ++i) m = max(m, $src[i]$);
          $dst[gid.x] = m$; }""",
    "Euclid's algorithm, and a mask of up to 32 bits": """kernel k[32] { int a = 24, b = gid.x;
          while (b != 0) { int r = a % b; a = b; b = r; }
          $dst[gid.x] = $src[(gid.x == 31 ? ~0u : (1u << gid.x + 1) - 1u) % uint(a)]$$; }""",
    "a traversal stack": """kernel k[32] { int stack[40], top = 0; stack[top++] = gid.x; vec4 s = vec4(0);
          while (top > 0) { int node = stack[--top]; s += $src[node]$;
            for (int child = 2 * node + 1; child < min(2 * node + 3, 32); ++child) stack[top++] = child; }
          $dst[gid.x] = s$; }""",
    "the median of a window cut by the edge": """void sort(inout float v[5], int count) {
          for (int i = 1; i < count; ++i) for (int j = i; j > 0 && v[j - 1] > v[j]; --j) {
            float t = v[j]; v[j] = v[j - 1]; v[j - 1] = t; } }
        kernel k[32] { float v[5]; int count = 0;
          for (int i = max(gid.x - 2, 0); i < min(gid.x + 3, 32); ++i) v[count++] = $src[i]$.x;
          sort(v, count); $dst[gid.x] = vec4(v[count / 2])$; }""",
    "a padded tile, filled by components": """shared vec4 tile[4][3];
        kernel k[32] workgroup(32) { tile[gid.x / 8][gid.x / 4 % 2][gid.x % 4] = $src[gid.x]$.x; barrier();
          $dst[gid.x] = tile[gid.x % 4][gid.x / 16]$; }""",
    "a group's append, with one global atomic": """out uint count[1] = 0u; out vec4 kept[32]; shared uint own, base;
        kernel k[32] workgroup(16) { vec4 c = $src[gid.x]$; $dst[gid.x] = c$; uint slot = 0u;
          if (gl_LocalInvocationIndex == 0u) own = 0u;
          barrier(); if (c.x > 0.5) slot = atomicAdd(own, 1u);
          barrier(); if (gl_LocalInvocationIndex == 0u) base = atomicAdd($count[0]$, own);
          barrier(); if (c.x > 0.5) $kept[base + slot] = c$; }""",
    "structs with an unused member, swapped in shared memory": """struct Item { float key; int index; float padding; };
        shared Item items[32];
        kernel k[32] workgroup(32) { items[gid.x].key = $src[gid.x]$.x; items[gid.x].index = gid.x; barrier();
          if (gid.x % 2 == 0 && items[gid.x].key > items[gid.x + 1].key) {
            Item first = items[gid.x]; items[gid.x] = items[gid.x + 1]; items[gid.x + 1] = first; }
          barrier(); $dst[gid.x] = $src[items[gid.x].index]$$; }""",
}


@pytest.mark.parametrize("name", BUGGY)
def test_a_bug_is_the_first_finding(run, inputs, name):
    words, text = BUGGY[name]
    with pytest.raises(gs.CheckError) as caught:
        run(HEAD + text, inputs, check=True)
    assert words in caught.value.diagnostics[0].message


@pytest.mark.parametrize("name", SOUND)
def test_sound_code_passes_with_its_results(run, cl, inputs, name):
    checked = run(HEAD + SOUND[name], inputs, check=True)
    plain = cl.run(gs.loads(HEAD + SOUND[name]), inputs, optimize=0)
    np.testing.assert_allclose(checked["dst"], plain["dst"], rtol=1e-5, atol=1e-6)
