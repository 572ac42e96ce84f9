"""All that the compiler knows of a device, whether from a live query, a name or a file."""

from __future__ import annotations

import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from shaderc_tool.devices import limits, quirks
from shaderc_tool.devices.limits import Limit
from shaderc_tool.devices.quirks import Quirk
from shaderc_tool.devices.renderers import Identity, identify, respelled
from shaderc_tool.syntax.diagnostics import DeviceError, Diagnostic, suggestion
from shaderc_tool.syntax.documents import read_document
from shaderc_tool.syntax.nodes import Triple

FORMAT = 1


class Profile(NamedTuple):
    renderer: str  # empty for a target's guaranteed minimum
    identity: Identity
    limits: dict[str, Limit]
    quirks: dict[str, Quirk]
    api: str = "gl"
    driver_vendor: str = ""
    version: str = ""
    extensions: tuple[str, ...] = ()
    platform: str = ""  # OpenCL's version string
    image_formats: tuple[str, ...] | None = None  # OpenCL's, by GLSL's names; None if unknown

    @classmethod
    def named(cls, renderer: str, target: str = "gles") -> Profile:
        """What is known of a device from its renderer string alone."""
        identity = identify(renderer)
        known = limits.lowest_known(identity, target)
        return cls(
            renderer,
            identity,
            known,
            quirks.quirks_of(identity),
            "cl" if target == "opencl" else "gl",
        )

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Profile:
        """Reads a saved profile. What it leaves out is taken from its renderer string."""
        document = read_document(Path(path), "profile", FORMAT, DeviceError)
        try:
            return _from_json(document, f"the profile {Path(path).name}")
        except ValueError as error:
            problem, *fix = error.args
            fix = fix or ["correct it, or save it again with `gpushade profile --json`"]
            raise DeviceError(f"the profile '{path}' is damaged: {problem}", None, *fix) from None

    def to_json(self) -> dict[str, Any]:
        return {
            "format": FORMAT,
            "renderer": self.renderer,
            **self.identity._asdict(),
            "api": self.api,
            "driver_vendor": self.driver_vendor,
            "version": self.version,
            "limits": {name: limit.value for name, limit in self.limits.items()},
            "quirks": {name: quirk._asdict() for name, quirk in self.quirks.items()},
            "extensions": list(self.extensions),
            "platform": self.platform,
            "image_formats": None if self.image_formats is None else list(self.image_formats),
            "fp16": any(
                "fp16" in name or "float16" in name or "shader_half" in name
                for name in self.extensions
            ),
        }

    def warnings(self) -> Iterator[Diagnostic]:
        is_guess = all(" minimum " in limit.source for limit in self.limits.values())
        if self.renderer and self.vendor == "unknown" and is_guess:
            yield Diagnostic(
                f"unknown device '{self.renderer}', so the guaranteed minimum is assumed",
                fix="give its GL_RENDERER string, such as Mali-G76, or a saved profile",
                severity="warning",
            )
        if self.quirk("no_compute"):
            message = (
                f"'{self.renderer}' has no compute shaders: {self.quirks['no_compute'].reason}"
            )
            yield Diagnostic(message, severity="warning")

    @property
    def default_target(self) -> str:
        return "opencl" if self.api == "cl" else "gles"

    @property
    def vendor(self) -> str:
        return self.identity.vendor

    @property
    def model(self) -> str | None:
        return self.identity.model

    def limit(self, name: str) -> int:
        return self.limits[name].value

    def quirk(self, name: str) -> int:
        return self.quirks[name].value if name in self.quirks else 0

    @property
    def max_group_size(self) -> Triple:
        x, y, z = (self.limit(f"max_group_size_{axis}") for axis in "xyz")
        return x, y, z


def _field(document: dict[str, Any], key: str, type_: Any, default: Any) -> Any:
    value = document.get(key, default)
    if not isinstance(value, type_):
        raise ValueError(f'"{key}" cannot be {json.dumps(value)[:40]}')
    return value


def _count(name: str, value: object, known: Any, least: int) -> int:
    if name not in known:
        raise ValueError(f'"{name}" is unknown', suggestion(name, known, "remove it"))
    if not isinstance(value, int | float) or not least <= value < 2**64 or value % 1:
        raise ValueError(f'"{name}" must be a whole number from {least}, not {json.dumps(value)}')
    return value if isinstance(value, bool) else int(value)


def _from_json(document: dict[str, Any], source: str) -> Profile:
    if "limits" not in document:
        raise ValueError('it has no "limits"')
    target = "opencl" if document.get("api") == "cl" else "gles"
    named = Profile.named(_field(document, "renderer", str, ""), target)
    identity = [_field(document, k, str | None, v) for k, v in named.identity._asdict().items()]
    saved_limits = {
        name: Limit(
            _count(name, value, named.limits, int("group" in name or "invoc" in name)), source
        )
        for name, value in _field(document, "limits", dict, {}).items()
    }
    formats = _field(document, "image_formats", list | None, None)
    saved_quirks = {k: v for k, v in named.quirks.items() if k in quirks.KEPT_UNLESS_ZERO}
    for name, quirk in _field(document, "quirks", dict, named.to_json()["quirks"]).items():
        fields = quirk if isinstance(quirk, dict) else {"value": quirk}
        value = _count(name, fields.get("value"), quirks.NAMES, 0)
        saved_quirks[name] = Quirk(value, _field(fields, "reason", str, source))
    return Profile(
        named.renderer,
        respelled(Identity(*identity)),
        named.limits | saved_limits,
        saved_quirks,
        _field(document, "api", str, "gl"),
        _field(document, "driver_vendor", str, ""),
        _field(document, "version", str, ""),
        tuple(map(str, _field(document, "extensions", list, []))),
        _field(document, "platform", str, ""),
        None if formats is None else tuple(map(str, formats)),
    )
