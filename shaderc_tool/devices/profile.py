"""All that the compiler knows of a device, whether from a live query, a name or a file."""

from __future__ import annotations

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from shaderc_tool.devices import limits, quirks
from shaderc_tool.devices.capabilities import Capabilities
from shaderc_tool.devices.limits import ALL_TARGETS, API_OF_TARGET, Limit
from shaderc_tool.devices.quirks import Quirk
from shaderc_tool.devices.renderers import Identity, identify, respelled
from shaderc_tool.devices.saved import count, field, refuse_misspelled, saved_limits, saved_targets
from shaderc_tool.diagnostics.errors import DeviceError, Diagnostic
from shaderc_tool.documents import read_document
from shaderc_tool.ir.nodes import Triple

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
    image_formats: tuple[str, ...] | None = None  # by GLSL's names; None if unknown
    capabilities: Capabilities = Capabilities()
    real: Profile | None = None  # the live device that stands in for this one, under `like=`

    @classmethod
    def named(cls, renderer: str, target: str = "gles") -> Profile:
        """What is known of a device from its renderer string alone."""
        identity = identify(renderer)
        known = limits.lowest_known(identity, target)
        return cls(renderer, identity, known, quirks.quirks_of(identity), API_OF_TARGET[target])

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

    def for_target(self, target: str) -> Profile:
        """The same device as a target sees it. What was read under another API says nothing."""
        known, api = limits.lowest_known(self.identity, target), API_OF_TARGET[target]
        valid = {name: limit for name, limit in self.limits.items() if target in limit.targets}
        if not valid and api != self.api:
            return Profile(self.renderer, self.identity, known, self.quirks, api)
        real = self.real.for_target(target) if self.real else None
        capabilities = self.capabilities if api == self.api else Capabilities()
        return self._replace(limits=known | valid, api=api, capabilities=capabilities, real=real)

    def imitating(self, other: Profile, target: str) -> Profile:
        """This live device, held to what the other one can do as well."""
        real, other = self.for_target(target), other.for_target(target)
        formats = real.image_formats
        if formats is not None and other.image_formats is not None:
            formats = tuple(name for name in formats if name in other.image_formats)
        # The real driver's faults are there whatever it imitates.
        in_force = {name: quirk for name, quirk in real.quirks.items() if quirk.value}
        return real._replace(
            renderer=other.renderer,
            identity=other.identity,
            limits={k: min(limit, other.limits.get(k, limit)) for k, limit in real.limits.items()},
            quirks=other.quirks | in_force,
            extensions=tuple(name for name in real.extensions if name in other.extensions),
            image_formats=formats,
            capabilities=real.capabilities.shared_with(other.capabilities),
            real=real,
        )

    def to_json(self) -> dict[str, Any]:
        document = {
            "format": FORMAT,
            "renderer": self.renderer,
            **self.identity._asdict(),
            "api": self.api,
            "targets": list(self.targets),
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
        if self.capabilities != Capabilities():
            document["capabilities"] = self.capabilities.to_json()
        return document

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
    def targets(self) -> tuple[str, ...]:
        """Those that all of its limits hold for."""
        held = {limit.targets for limit in self.limits.values()}
        return tuple(target for target in ALL_TARGETS if all(target in each for each in held))

    @property
    def default_target(self) -> str:
        return (self.targets or limits.targets_of(self.api))[0]

    @property
    def may_have_precise(self) -> bool:
        """OpenGL ES 3.1 has it only with an extension, which a mere name may not rule out."""
        if any(name.startswith("GL_") for name in self.extensions):
            return any(name.endswith("_gpu_shader5") for name in self.extensions)
        return not self.quirk("no_precise")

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


def _from_json(document: dict[str, Any], source: str) -> Profile:
    if "limits" not in document:
        raise ValueError('it has no "limits"')
    target = saved_targets(document)[0]
    named = Profile.named(field(document, "renderer", str, ""), target)
    refuse_misspelled(document, [*named.to_json(), "capabilities"])
    parts = [field(document, k, str | None, v) for k, v in named.identity._asdict().items()]
    identity = respelled(Identity(*parts))
    formats = field(document, "image_formats", list | None, None)
    saved_quirks = {k: v for k, v in named.quirks.items() if k in quirks.KEPT_UNLESS_ZERO}
    for name, quirk in field(document, "quirks", dict, named.to_json()["quirks"]).items():
        fields = quirk if isinstance(quirk, dict) else {"value": quirk}
        value = count(name, fields.get("value"), quirks.NAMES, 0)
        saved_quirks[name] = Quirk(value, field(fields, "reason", str, source))
    return Profile(
        named.renderer,
        identity,
        named.limits | saved_limits(document, identity, source),
        saved_quirks,
        named.api,
        field(document, "driver_vendor", str, ""),
        field(document, "version", str, ""),
        tuple(map(str, field(document, "extensions", list, []))),
        field(document, "platform", str, ""),
        None if formats is None else tuple(map(str, formats)),
        Capabilities.from_json(field(document, "capabilities", dict, {})),
    )
