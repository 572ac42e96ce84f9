"""Runs the manual's examples: each page's blocks in order, in a folder of its own."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from conftest import ROOT
from PIL import Image
from scipy.ndimage import gaussian_filter1d

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
TUTORIAL = ROOT / "docs/tutorial.md"


def succeed(*command):
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, f"{command}\n{result.stderr}"
    return result.stdout


def gpushade(*arguments):
    return succeed(sys.executable, "-m", "shaderc_tool", *arguments)


def follow(page, tmp_path, monkeypatch):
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
        elif named := re.match(r"(?://|#) (\w+\.(?:c|h|txt))\n", code):
            (tmp_path / named[1]).write_text(code)  # for the page's own commands to build
        elif language == "c":
            (tmp_path / "example.c").write_text(code)
            succeed("gcc", "-std=c99", "-Wall", "-Werror", "-c", "example.c")
        elif language == "sh":
            for line in re.findall("^gpushade (.*)", code, re.M):
                command, _, destination = line.partition(" > ")
                printed = gpushade(*shlex.split(command, comments=True))
                if destination:
                    (tmp_path / destination).write_text(printed)
            for line in re.findall("^cmake .*", code, re.M):
                succeed("sh", "-c", line)


@pytest.mark.parametrize("page", [p for p in PAGES if p != TUTORIAL], ids=lambda page: page.name)
def test_a_page_s_examples_run(page, tmp_path, monkeypatch):
    follow(page, tmp_path, monkeypatch)


def test_the_tutorial_s_app_filters_a_picture(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    monkeypatch.setenv("CFLAGS", "-std=c99 -Wall -Wextra -pedantic -Werror")
    follow(TUTORIAL, tmp_path, monkeypatch)
    ramp = np.arange(64) * 4 / 255
    soft = gaussian_filter1d(ramp, 2.0, mode="nearest", radius=6)
    sharp = np.clip(ramp + 1.5 * (ramp - soft), 0, 1)
    toned = (np.round(sharp * 255) / 255) ** 0.8
    expected = np.stack([toned, toned, toned, np.ones(64)], axis=-1) * 255
    assert abs(np.fromfile("ramp.rgba", np.uint8).reshape(48, 64, 4) - expected).max() <= 0.51


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_page_s_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!http)([^)# ]+)[)#]", page.read_text("utf-8"))
    assert [link for link in links if not (page.parent / link).exists()] == []
