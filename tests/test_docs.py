"""Runs the manual's examples: each page's blocks in order, in a folder of its own."""

import re
import shlex
import shutil
import subprocess
import sys

import numpy as np
import pytest
from conftest import ROOT
from PIL import Image

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def succeed(*command):
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, f"{command}\n{result.stderr}"
    return result.stdout


def gpushade(*arguments):
    return succeed(sys.executable, "-m", "shaderc_tool", *arguments)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_page_s_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(ROOT / "examples", "examples")
    (tmp_path / "build").mkdir()
    pixels = np.random.default_rng(0).integers(0, 256, (20, 30, 3), np.uint8)
    Image.fromarray(pixels).save("build/astronaut.png")
    names = {}
    for language, code in re.findall(r"^```(\w+)\n(.*?)^```", page.read_text("utf-8"), re.S | re.M):
        if language == "glsl":
            (path := tmp_path / code.split()[1]).write_text(code)
            gpushade("run", path, "--check", "-Werror")
        elif language == "python":
            exec(code, names)
        elif language == "c":
            (tmp_path / "example.c").write_text(code)
            succeed("gcc", "-std=c99", "-Wall", "-Werror", "-c", "example.c")
        elif language == "sh":
            for line in re.findall("^gpushade (.*)", code, re.M):
                command, _, destination = line.partition(" > ")
                printed = gpushade(*shlex.split(command, comments=True))
                if destination:
                    (tmp_path / destination).write_text(printed)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_page_s_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!http)([^)# ]+)[)#]", page.read_text("utf-8"))
    assert [link for link in links if not (page.parent / link).exists()] == []
