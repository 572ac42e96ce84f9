"""The tuner's results, in a file beside the kernel file."""

from __future__ import annotations

import hashlib
import unicodedata
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from shaderc_tool import outputs
from shaderc_tool.devices.renderers import identify
from shaderc_tool.diagnostics.errors import DataError, Diagnostic
from shaderc_tool.documents import read_document, to_text
from shaderc_tool.ir.nodes import Triple
from shaderc_tool.locking import locked
from shaderc_tool.passes.schedule import KernelSchedule, Schedule, Sharing, Tile

FORMAT = 1
_MAX_SIDE = 4096
Json = dict[str, Any]


class Key(NamedTuple):
    """What a result was measured for."""

    device: str
    options: Json
    sizes: Json
    source: str  # a hash of the tokens, so comments and layout may change

    def respelled(self) -> Key:
        """A pasted device name may have no-break or doubled spaces."""
        return self._replace(device=" ".join(unicodedata.normalize("NFKC", self.device).split()))


def source_hash(tokens: Sequence[str]) -> str:
    return hashlib.sha256(" ".join(tokens).encode("utf-8", "replace")).hexdigest()[:16]


def _triple(numbers: Any) -> Triple:
    x, y, z = map(_side, numbers)
    return x, y, z


def _side(number: Any) -> int:
    if not 1 <= _whole(number) <= _MAX_SIDE:
        raise ValueError(f"{number} is out of range")
    return int(number)


def _whole(number: Any) -> int:
    if number != int(number) or abs(number) >= 2**31:
        raise ValueError(f"{number!r} is not an int")
    return int(number)


def _key(entry: Json) -> Key:
    options, sizes = dict(entry["options"]), dict(entry["sizes"])
    return Key(str(entry["device"]), options, sizes, entry["source"]).respelled()


def _schedule(entry: Json) -> Schedule:
    kernels = {
        name: KernelSchedule(
            Tile(_triple(kernel["tile"]), kernel["strided"] is True),
            _triple(kernel["workgroup"]),
            _whole(kernel["unroll"]),
            Sharing(kernel.get("sharing", Sharing.NONE)),
            _side(kernel.get("rounds", 1)),
        )
        for name, kernel in entry["kernels"].items()
    }
    if not {"buffer", "texture"}.issuperset(entry["temps"].values()):
        raise ValueError("a temp is a buffer or a texture")
    return Schedule(
        {name: _whole(v) for name, v in entry["tuned"].items()}, entry["temps"], kernels
    )


def _entry(schedule: KernelSchedule) -> Json:
    tile, workgroup, unroll, sharing, rounds = schedule
    entry = {"tile": tile.size, "strided": tile.strided, "workgroup": workgroup, "unroll": unroll}
    if sharing is Sharing.NONE:
        return entry
    return entry | {"sharing": sharing.value, "rounds": rounds}


class TuningFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._read()

    def _read(self) -> None:
        path = self.path
        self.document: Json = {"format": FORMAT, "results": []}
        if path.exists():
            self.document = read_document(path, "tuning file", FORMAT, DataError)
        try:
            self.results = [(_key(entry), _schedule(entry)) for entry in self.document["results"]]
        except (KeyError, TypeError, ValueError, AttributeError, OverflowError) as error:
            problem = f"{error} is missing" if isinstance(error, KeyError) else error
            fix = "correct it, or delete it and run `gpushade tune`"
            raise DataError(f"the tuning file '{path}' is damaged: {problem}", fix=fix) from None

    def find(self, key: Key) -> tuple[Schedule | None, Diagnostic | None]:
        """The schedule for the key, or why this device's results are not used."""
        key = key.respelled()
        identity = identify(key.device)
        own = [result for result in self.results if result[0].device == key.device] or [
            result
            for result in self.results
            if identity.model and identify(result[0].device) == identity
        ]
        if not own:
            return None, None
        nearest, schedule = max(
            own, key=lambda result: [a == b for a, b in zip(result[0], key, strict=True)]
        )
        differences = {
            "options": "other options",
            "sizes": "other sizes",
            "source": "an earlier source",
        }
        if stale := [
            text
            for field, text in differences.items()
            if getattr(nearest, field) != getattr(key, field)
        ]:
            message = f"'{self.path}' is stale, and is not used: it is for {' and '.join(stale)}"
            return None, Diagnostic(message, fix="run `gpushade tune` again", severity="warning")
        return schedule, None

    def store(self, key: Key, schedule: Schedule, microseconds: Mapping[str, float]) -> None:
        """Replaces the result for this device, options and sizes. Others stay as they are."""
        entry = {
            **key._asdict(),
            "tuned": dict(schedule.tuned),
            "temps": dict(schedule.temps),
            "kernels": {name: _entry(kernel) for name, kernel in schedule.kernels.items()},
            "microseconds": {name: float(f"{time:.3g}") for name, time in microseconds.items()},
        }
        with locked(self.path):
            self._read()  # another tuner may have saved since
            self._write_with(key.respelled(), entry)

    def _write_with(self, key: Key, entry: Json) -> None:
        pairs = zip(self.document["results"], self.results, strict=True)
        kept = [old for old, (old_key, _) in pairs if old_key[:3] != key[:3]]
        results = sorted([*kept, entry], key=lambda e: str((e["device"], e["options"], e["sizes"])))
        outputs.write_all([(self.path, to_text(self.document | {"results": results}))])
