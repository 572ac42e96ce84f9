"""Loops that accumulate in the roundabout ways that people type, each with its cleanest spelling.

`X` is the round's value, and `LOOP` the head of the loop over `k`. Each leaves its result in `r`.
"""

from typing import NamedTuple

import numpy as np

HELPERS = """
struct Stats { float sum; float top; };
struct Tally { Stats stats; int counts[2]; };
Stats merged(Stats a, Stats b) { return Stats(a.sum + b.sum, max(a.top, b.top)); }
Stats updated(Stats s, float x) { s.sum += x; s.top = max(s.top, x); return s; }
Stats built(Stats s, float x) { Stats t; t.sum = s.sum + x; t.top = max(s.top, x); return t; }
void add(inout float s, float x) { s += x; }
void update(inout Stats s, float x) { s.sum += x; s.top = max(s.top, x); }
void add_powers(inout float m[2], float x) { m[0] += x; m[1] += x * x; }
"""


class Family(NamedTuple):
    reference: object  # from the values, with the rounds along the last axis, to `r.x` and `r.y`
    cleanest: str
    spellings: dict[str, str]


FAMILIES = {
    "sum": Family(
        lambda x: (x.sum(-1), 0),
        "float s = 0.0; LOOP s += X; r.x = s;",
        {
            "inout": "float s = 0.0; LOOP add(s, X); r.x = s;",
            "inout element": "float s[1]; s[0] = 0.0; LOOP add(s[0], X); r.x = s[0];",
            "fma": "float s = 0.0; LOOP s = fma(X, 1.0, s); r.x = s;",
            "subtraction": "float s = 0.0; LOOP s -= X; r.x = -s;",
            "two terms": "float s = 0.0; LOOP s = s + X - 1.0; r.x = s + float(K);",
            "switch": "float s = 0.0; const int mode = 1; LOOP switch (mode) {"
            " case 0: s *= X; break; case 1: s += X; break; default: s = X; } r.x = s;",
            "running index": "float s = 0.0; int at = 0;"
            " for (int i = 0; i < K; ++i) { int k = at; s += X; at += 1; } r.x = s;",
            "two counters": "float s = 0.0; for (int i = 1, k = 0; i <= K; i++, k++) s += X; r.x = s;",
            "two tests": "float s = 0.0; int k = 0;"
            " while (k < K && 5000 - k >= 0) { s += X; k++; } r.x = s;",
            "break": "float s = 0.0; for (int k = 0; k < 5000; ++k) {"
            " int next = k + 1; if (next > K) break; s += X; } r.x = s;",
            "nested running index": "float s = 0.0; int at = 0; for (int i = 0; i < K / 4; ++i)"
            " for (int j = 0; j < 4; ++j) { int k = at++; s += X; } r.x = s + float(at - K);",
            "copied row": "float row[4096], s = 0.0; LOOP row[k] = X; LOOP s += row[k]; r.x = s;",
            "updated row": "float row[4096], s = 0.0; LOOP { float x = X; row[k] = x; }"
            " LOOP { row[k] *= 2.0; s += row[k]; } r.x = s / 2.0;",
            "cell in a nest": "$o[gid.xy] = vec2(0.0)$; for (int i = 0; i < K / 4; ++i)"
            " for (int j = 0; j < 4; ++j) { int k = 4 * i + j; $o[gid.xy]$.x += X; } return;",
            "halves": "float s = 0.0; for (int k = 0; k < K / 2; ++k) s += X;"
            " for (int k = K / 2; k < K; ++k) s += X; r.x = s;",
            "cell": "$o[gid.xy] = vec2(0.0)$; LOOP $o[gid.xy]$ += vec2(X, 0.0); return;",
        },
    ),
    "moments": Family(
        lambda x: (x.sum(-1), (x * x).sum(-1)),
        "float s = 0.0, q = 0.0; LOOP { float x = X; s += x; q += x * x; } r = vec2(s, q);",
        {
            "array": "float m[2] = float[](0.0, 0.0); LOOP { float x = X; m[0] += x; m[1] += x * x; }"
            " r = vec2(m[0], m[1]);",
            "array in loops": "float m[2]; for (int j = 0; j < m.length(); ++j) m[j] = 0.0;"
            " LOOP { float x = X; for (int j = 0; j < 2; ++j) m[j] += j == 0 ? x : x * x; }"
            " for (int j = 0; j < 2; ++j) r[j] = m[j];",
            "nested array": "float m[2][1]; m[0][0] = 0.0; m[1] = m[0];"
            " LOOP { float x = X; m[0][0] += x; m[1][0] += x * x; } r = vec2(m[0][0], m[1][0]);",
            "array parameter": "float m[2] = float[](0.0, 0.0); LOOP add_powers(m, X);"
            " r = vec2(m[0], m[1]);",
            "components": "LOOP { float x = X; r[0] += x; r.y += x * x; }",
            "components in a loop": "LOOP { float x = X;"
            " for (int j = 0; j < 2; ++j) r[j] += j == 0 ? x : x * x; }",
            "matrix": "mat2 m = mat2(0.0); LOOP { float x = X; m[0][1] += x; m[1][0] += x * x; }"
            " r = vec2(m[0][1], m[1][0]);",
        },
    ),
    "covariance": Family(
        lambda x: (x.sum(-1), (x * x).sum(-1)),
        "vec2 s = vec2(0.0), q = s; LOOP { vec2 p = vec2(1.0, X); s += p; q += p * p.y; } r = q;",
        {
            "whole matrix": "mat2 m = mat2(0.0); LOOP { vec2 p = vec2(1.0, X);"
            " m += outerProduct(p, p); } r = m[1];",
        },
    ),
    "sum and top": Family(
        lambda x: (x.sum(-1), x.max(-1)),
        "float s = 0.0, m = -99.0; LOOP { float x = X; s += x; m = max(m, x); } r = vec2(s, m);",
        {
            "vector": "r.y = -99.0; LOOP { float x = X; r.x += x; r.y = max(r.y, x); }",
            **{
                name: f"Stats s = Stats(0.0, -99.0); LOOP {{ float x = X; {step} }}"
                " r = vec2(s.sum, s.top);"
                for name, step in {
                    "struct": "s.sum += x; s.top = max(s.top, x);",
                    "constructor": "s = Stats(s.sum + x, max(s.top, x));",
                    "merged structs": "s = merged(s, Stats(x, x));",
                    "updated struct": "s = updated(s, x);",
                    "built struct": "s = built(s, x);",
                    "inout struct": "update(s, x);",
                }.items()
            },
            "nested struct": "Tally t = Tally(Stats(0.0, -99.0), int[](0, 0));"
            " LOOP update(t.stats, X); Tally u = t; r = vec2(u.stats.sum, u.stats.top);",
        },
    ),
    "top": Family(
        lambda x: (x.max(-1), 0),
        "float m = -99.0; LOOP m = max(m, X); r.x = m;",
        {
            "if": "float m = -99.0; LOOP { float x = X; if (x > m) m = x; } r.x = m;",
            "choice": "float m = -99.0; LOOP { float x = X; m = x > m ? x : m; } r.x = m;",
            "mirrored choice": "float m = -99.0; LOOP { float x = X; m = m > x ? m : x; } r.x = m;",
        },
    ),
    "first top": Family(
        lambda x: (x.max(-1), x.argmax(-1)),
        "float m = -99.0; int at = 0; LOOP { float x = X; if (x > m) { m = x; at = k; } }"
        " r = vec2(m, at);",
        {
            "search in a vector": "r.x = -99.0; LOOP { float x = X;"
            " if (x > r.x) { r.x = x; r.y = float(k); } }",
            "search in a struct": "Stats s = Stats(0.0, -99.0); LOOP { float x = X;"
            " if (x > s.top) s = Stats(float(k), x); } r = vec2(s.top, s.sum);",
        },
    ),
    "count": Family(
        lambda x: ((x > 0).sum(-1), 0),
        "int n = 0; LOOP n += X > 0.0 ? 1 : 0; r.x = float(n);",
        {
            "conversion": "int n = 0; LOOP n += int(X > 0.0); r.x = float(n);",
            "increment": "int n = 0; LOOP if (X > 0.0) n++; r.x = float(n);",
            "continue": "int n = 0; LOOP { if (X <= 0.0) continue; ++n; } r.x = float(n);",
            "chosen increment": "int n = 0; LOOP n = X > 0.0 ? n + 1 : n; r.x = float(n);",
            "bins": "int n[2] = int[](0, 0); LOOP n[int(X > 0.0)]++; r.x = float(n[1]);",
        },
    ),
    "any": Family(
        lambda x: ((x > 7).any(-1), 0),
        "int n = 0; LOOP n |= int(X > 7.0); r.x = float(n);",
        {
            "or": "bool has = false; LOOP has = has || X > 7.0; r.x = float(has);",
            "and": "bool none = true; LOOP none = X <= 7.0 && none; r.x = float(!none);",
            "flag": "bool has = false; LOOP if (X > 7.0) has = true; r.x = float(has);",
        },
    ),
}
# The input, the round's value, and that value for all cells and rounds.
SHAPES = {
    "rows": ("in float a[K, W, H];", "$a[k, gid.x, gid.y]$", lambda a: a),
    "columns": ("in float a[W, H, K];", "$a[gid.x, gid.y, k]$", lambda a: np.moveaxis(a, 0, -1)),
    "product": (
        "in float a[K, H]; in float b[W, K];",
        "($a[k, gid.y]$ * $b[gid.x, k]$)",
        lambda a, b: a[:, None, :] * b.T,
    ),
}


def kernel_text(shape, body, width, height, rounds):
    objects, value, _ = SHAPES[shape]
    body = body.replace("LOOP", "for (int k = 0; k < K; ++k)").replace("X", value)
    extension = "#extension GL_EXT_gpu_shader5 : require\n" if "fma" in body else ""
    return f"""{extension}param int W = {width}; param int H = {height}; param int K = {rounds};
    {objects} out vec2 o[W, H]; {HELPERS}
    kernel main_[W, H] {{ vec2 r = vec2(0.0); {body} $o[gid.xy] = r$; }}"""
