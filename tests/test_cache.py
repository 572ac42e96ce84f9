"""Answers that are kept between runs."""

import pytest

import shaderc_tool as gs
from shaderc_tool import resources
from shaderc_tool.targets.glsl import glslang


@pytest.fixture(autouse=True)
def cache(folder, monkeypatch):
    monkeypatch.setattr(resources, "cache_folder", lambda: folder)
    return folder


def test_questions_that_share_a_file_get_their_own_answers(cache, monkeypatch):
    monkeypatch.setattr(resources, "_DIGITS_OF_NAMES", 1)
    for question in 2 * [f"question {number}" for number in range(40)]:
        assert resources.cached_bytes(question, question.encode) == question.encode()
    assert len(list(cache.iterdir())) <= 16


def test_a_damaged_answer_is_made_again(cache):
    assert resources.cached_bytes("which?", lambda: b"first") == b"first"
    assert resources.cached_bytes("which?", lambda: b"second") == b"first"
    (file,) = cache.iterdir()
    file.write_bytes(file.read_bytes()[:-1])
    assert resources.cached_bytes("which?", lambda: b"third") == b"third"


def test_a_later_run_needs_no_glslang_for_the_same_spirv(monkeypatch):
    text = "out float o[8]; kernel k[8] { $o[gid.x] = %s$; }"

    def spirv_of(value):
        glslang._spirv.cache_clear()
        (shader,) = gs.compile(gs.loads(text % value), target="vulkan").shaders
        return glslang.spirv(shader)

    first, second = spirv_of(1.5), spirv_of(2.5)
    monkeypatch.setattr(glslang, "_run", lambda *_: pytest.fail("glslang ran"))
    assert spirv_of(2.5) == second != first


def test_a_later_run_needs_no_glslang_for_the_same_verdict(monkeypatch):
    def is_valid(size, device):
        source = f"#version 310 es\nlayout(local_size_x = {size}) in;\nvoid main() {{}}\n"
        return glslang.logs_of([glslang.Text.of(source, gs.profile(device))]) == [""]

    cases = (64, None), (512, None), (512, "Mali-G710")
    assert [is_valid(*case) for case in cases] == [True, False, True]
    monkeypatch.setattr(glslang, "_run", lambda *_: pytest.fail("glslang ran"))
    assert [is_valid(*case) for case in cases] == [True, False, True]
