"""The preprocessor, by cases and against cpp and glslang."""

import subprocess

import macro_generator
import pytest

import shaderc_tool as gs
from shaderc_tool.diagnostics.source import SourceFile
from shaderc_tool.front.lexer import tokenize
from shaderc_tool.front.preprocess import preprocess
from shaderc_tool.front.sources import Sources
from shaderc_tool.targets.glsl import glslang


def tokens(text):
    return preprocess(Sources(SourceFile("k.tmpl", text), ()), {}).tokens


def ours(text):
    return [token.value for token in tokens(text)]


def split(text):
    return [token.value for token in tokenize(SourceFile("", text))]


def output_of(*command, text):
    return subprocess.run(command, input=text, capture_output=True, text=True, check=True).stdout


def test_macros_expand_as_in_cpp():
    programs = [macro_generator.macros(seed) for seed in range(150)]
    expected = output_of("cpp", "-P", "-undef", text="NEXT\n".join(programs)).split("NEXT")
    for program, text in zip(programs, expected, strict=True):
        assert ours(program) == split(text), program


def test_conditions_hold_as_in_glslang():
    text = macro_generator.conditions(seed=1, count=200)
    command = glslang.find(), "-E", "--stdin", "-S", "comp"
    expected = output_of(*command, text=f"#version 450\n{text}").split()[2:]
    assert len(expected) > 100
    assert ours(text) == expected


EXPANSIONS = {
    "#define f(a) a*g\n#define g(a) f(a)\nf(2)(9)": "2*9*g",
    "#define x x + y\n#define y x\n#define I(a) a\nI(I(x)) y": "x + x x + y",
    "#define OPEN F(\n#define F(a) [a]\nOPEN 1) F + F\n(2)": "[1] F + [2]",
    "#define F(a, ...) f(a, ## __VA_ARGS__)\nF(1) F(1, 2, 3)": "f(1) f(1, 2, 3)",
    "#define F(rest...) f(rest)\nF() F(1, (2, 3))": "f() f(1, (2, 3))",
    "#define F(v, c) v.##c 1##c##2 v##.0\nF(3, e)": "3 . e 1e2 3.0",
    "#define F(a, b, c) + a##b##c\nF(,,) F(,,+) F(x,,y)": "+ + + + xy",
    "#define AB A ## B\nAB": "AB",
    "#define S(a) #a\nS( x+ y )": '"x+ y"',
    "#define F (a) a\nF": "(a) a",
    "#define F(a, b) a b\nF(1,\n#if 0\n2\n#else\n3\n#endif\n)": "1 3",
    "flo\\\nat a +\\\n= 1; // b \\\nc\n__LINE__": "float a += 1; 5",
    "#define A 1 \\  \n + 2\nA // \\ \nb": "1 + 2 b",
    "#define L(a) a __LINE__\nL(\n__LINE__) __FILE__ __COUNTER__ __COUNTER__": "2 2 0 0 1",
    '#line 10 3\n__LINE__ __FILE__\n#line 4 * 5 "a.glsl"\n\n__LINE__': "10 3 21",
    "#if 0\n#if (\n#nonsense\n#else\na\n#endif\n#elif 1\nb\n#elif 1 / 0\n#endif\n#\n": "b",
    "#define E\n#define HAS defined(E)\n#if E\na\n#elif HAS\nb\n#endif": "b",
}


@pytest.mark.parametrize("text", EXPANSIONS)
def test_expansion(text):
    assert ours(text) == split(EXPANSIONS[text])


@pytest.mark.parametrize(
    "condition",
    [
        "-7 % 2 == -1 && -7 / 2 == -3",
        "1 << 31 < 0 && 0x7fffffff + 1 < 0 && 0xffffffff == -1",
        "-1 > 0u && 1u << 31 > 0 && -1 >> 1u == -1 && (1 ? -1 : 0u) > 0 && (0u < 1) - 2 < 0",
        "1 || 1 / 0",
        "!(0 && 1 << 32)",
        "(0 ? 1 % 0 : 0 ? 2 : 3) == 3",
        "!UNDEFINED && !(defined(F) && F(1, (2))) && defined __LINE__",
        "(1, 'a') == 97L",
        "(1u, -1) < 0",
        "(" * 2000 + "1" + ")" * 2000,
    ],
    ids=lambda text: text[:30],
)
def test_true_condition(condition):
    assert ours(f"#if {condition}\nyes\n#else\nno\n#endif") == ["yes"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("#if 1 ‸/ 0", "divides by zero"),
        ("#if 1 ‸<< 32", "shift by 32"),
        ("#if ‸4294967296", "does not fit in 32 bits"),
        ("#if ‸1.5", "not an integer expression"),
        ("#if 1 ‸2", "not an integer expression"),
        ("#if (‸1", "not an integer expression"),
        ("#‸if", "not an integer expression"),
        ("#if ‸defined(1)", "needs a macro's name"),
        ("#if " + "-+" * 1250 + "‸1", "2,500 levels"),
        ("#‸else", "has no #if"),
        ("#‸define 1", "needs a macro's name"),
        ("#define ‸F(a,) a", "malformed macro parameters"),
        ("#define ‸F(a", "malformed macro parameters"),
        ("#define F(a) a\n‸F(1, 2)", "takes 1 argument"),
        ("#define F(a) a\n‸F(1", "has no '.'"),
        ("#‸defnie A", "did you mean 'define'"),
        ("a \\\n\\\nb ‸/* c", "never closed"),
    ],
    ids=lambda text: text[:30],
)
def test_error(text, message):
    with pytest.raises(gs.CompileError, match=message) as caught:
        ours(text.replace("‸", ""))
    assert caught.value.diagnostics[0].span.offset == text.index("‸")


def test_a_token_keeps_its_place_through_macros():
    text = "#define INNER(a) a + one\n#define OUTER(a) INNER(a)\n\nOUTER(mine)"
    mine, _, one = (token.span for token in tokens(text))
    assert (mine.offset, mine.spelled_at) == (text.index("mine"), None)
    assert (one.offset, one.spelled_at.offset) == (text.rindex("OUTER"), text.index("one"))


def test_an_include_may_be_named_by_a_macro(folder):
    (folder / "lib").mkdir()
    (folder / "lib/a.glsl").write_text("#pragma once\n__LINE__\n#line 50")
    text = "#define S(a) #a\n#define IN(d, f) S(d/f.glsl)\n#include IN( lib, a)\n"
    assert ours(text + '#include "lib/../lib/a.glsl"\n__LINE__') == ["2", "5"]


def test_one_include_folder_needs_no_list(folder):
    (folder / "lib").mkdir()
    (folder / "lib/k.glsl").write_text("out int o[1]; kernel k[1] { $o[0] = 1$; }")
    for given in ("lib", folder / "lib"):
        assert gs.loads('#include "k.glsl"', include_dirs=given).inputs[0].name == "k.glsl"
