"""The limits that a kernel can hit, and what is known of them without a device."""

from __future__ import annotations

import csv
from functools import cache
from pathlib import Path
from typing import NamedTuple

from shaderc_tool.devices.renderers import Identity


class Limit(NamedTuple):
    value: int
    source: str


@cache
def _table() -> dict[tuple[str, str], dict[str, Limit]]:
    lines = Path(__file__).with_name("limits.tsv").read_text(encoding="utf-8").splitlines()
    table = {}
    for row in csv.DictReader((line for line in lines if line[0] != "#"), delimiter="\t"):
        family, model, source = row.pop("family"), row.pop("model"), row.pop("source")
        if family != "specification":
            source = f"the lowest known for {family} {model}".rstrip() + f" ({source})"
        table[family, model] = {name: Limit(int(v), source) for name, v in row.items() if v}
    return table


def guaranteed(target: str) -> dict[str, Limit]:
    return dict(sorted(_table()["specification", target].items()))


def lowest_known(identity: Identity, target: str) -> dict[str, Limit]:
    return guaranteed(target) | _table().get((identity.family or "", identity.model or ""), {})
