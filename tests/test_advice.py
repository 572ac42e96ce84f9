"""A help line's advice works when it is followed. The cases are in advice/."""

import os
import re
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
from advice import (
    calls,
    commands,
    control,
    debugging,
    findings,
    language,
    limits,
    records,
    textures,
)
from advice.untested import UNTESTED
from advice.wordings import help_lines, is_worded

CASES = [
    *calls.CASES,
    *control.CASES,
    *debugging.CASES,
    *language.CASES,
    *limits.CASES,
    *findings.CASES,
    *commands.CASES,
    *records.CASES,
    *textures.CASES,
]


@cache
def complaints(case, way):
    before = Path.cwd()
    with TemporaryDirectory() as folder:
        os.chdir(folder)
        try:
            return case.attempt(way)
        finally:
            os.chdir(before)


def help_given(case):
    lines = re.findall(r"^  help: (.*)", complaints(case, 0), re.MULTILINE)
    return [line for line in lines if case.help in line]


@pytest.mark.parametrize(
    "case",
    CASES + [pytest.param(case, marks=pytest.mark.phones) for case in limits.PHONE_CASES],
    ids=lambda case: case.help,
)
def test_the_advice_works(case):
    assert help_given(case), complaints(case, 0)
    for way in range(1, case.ways + 1):
        assert not complaints(case, way), f"way {way}: {complaints(case, way)}"


def test_every_help_line_has_a_case_or_a_reason():
    given, wordings = [line for case in CASES for line in help_given(case)], help_lines()
    lacking = {
        wording: str(path)
        for wording, path in wordings.items()
        if wording not in UNTESTED
        and not any(is_worded(wording, line) for line in given)
        and not any(case.help in wording for case in limits.PHONE_CASES)
    }
    assert not lacking, "\n".join(f"{path}: {wording!r}" for wording, path in lacking.items())
    assert UNTESTED.keys() <= wordings.keys()
