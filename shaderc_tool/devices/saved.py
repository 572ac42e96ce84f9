"""Reads the fields of a saved profile. A ValueError holds the problem, and perhaps a fix."""

from __future__ import annotations

import json
from collections.abc import Collection
from typing import Any

from shaderc_tool.devices import limits
from shaderc_tool.devices.limits import ALL_TARGETS, Limit
from shaderc_tool.devices.renderers import Identity
from shaderc_tool.diagnostics.errors import suggestion

_SLIP = 0.85  # how alike a misspelled key is


def field(document: dict[str, Any], key: str, type_: Any, default: Any) -> Any:
    value = document.get(key, default)
    if not isinstance(value, type_):
        raise ValueError(f'"{key}" cannot be {json.dumps(value)[:40]}')
    return value


def refuse_misspelled(document: dict[str, Any], known: Collection[str]) -> None:
    """A key that is left out has a default, so a slip would pass unseen. Others may be notes."""
    from difflib import get_close_matches

    absent = [key for key in known if key not in document]
    for key in (key for key in document if key not in known):
        if get_close_matches(key.lower(), absent, cutoff=_SLIP):
            raise ValueError(f'"{key}" is unknown', suggestion(key, absent))


def count(name: str, value: object, known: Any, least: int) -> int:
    if name not in known:
        raise ValueError(f'"{name}" is unknown', suggestion(name, known, "remove it"))
    if not isinstance(value, int | float) or not least <= value < 2**64 or value % 1:
        raise ValueError(f'"{name}" must be a whole number from {least}, not {json.dumps(value)}')
    return value if isinstance(value, bool) else int(value)


def saved_targets(document: dict[str, Any]) -> tuple[str, ...]:
    api = field(document, "api", str, "gl")
    if not (of_api := limits.targets_of(api)):
        raise ValueError(
            f'"api" cannot be {json.dumps(api)[:40]}', "write gl, vulkan, cl, webgpu or metal"
        )
    targets = field(document, "targets", list, list(of_api))
    if not targets or any(target not in ALL_TARGETS for target in targets):
        fix = f"list some of {', '.join(ALL_TARGETS)}"
        raise ValueError(f'"targets" cannot be {json.dumps(targets)[:40]}', fix)
    return tuple(targets)


def saved_limits(document: dict[str, Any], identity: Identity, source: str) -> dict[str, Limit]:
    targets, names = saved_targets(document), limits.all_names()
    saved = {
        name: Limit(
            count(name, value, names, int("group" in name or "invoc" in name)), source, targets
        )
        for name, value in field(document, "limits", dict, {}).items()
    }
    if "targets" in document:
        return saved
    if not document.get("version"):
        saved |= _typed_by_hand(saved, identity, targets[0], is_whole="api" in document)
    return _implied_limits(saved) | saved


def _typed_by_hand(
    saved: dict[str, Limit], identity: Identity, target: str, *, is_whole: bool
) -> dict[str, Limit]:
    """A file from no driver, and with no "targets", does not say which API its user meant.

    So the user's own figures hold for all. In a whole profile, as `gpushade profile` writes one,
    those are the figures that our tables do not have.
    """
    tables = []
    if is_whole:
        tables = [limits.lowest_known(identity, "gles"), *map(limits.guaranteed, ("gles", target))]
    ours = {(name, limit.value) for table in tables for name, limit in table.items()}
    return {
        name: limit._replace(targets=ALL_TARGETS)
        for name, limit in saved.items()
        if (name, limit.value) not in ours
    }


def _implied_limits(saved: dict[str, Limit]) -> dict[str, Limit]:
    """Files with no "targets" give some of Vulkan's and OpenCL's limits in GL's terms."""
    implied = {}
    if components := saved.get("max_uniform_components"):
        in_bytes = components._replace(value=4 * components.value)
        if "vulkan" in components.targets:
            implied["max_uniform_block_bytes"] = in_bytes
        if "opencl" in components.targets:
            implied["max_constant_buffer_bytes"] = in_bytes
    blocks = saved.get("max_storage_blocks")
    # An OpenCL driver's figure is a sixteenth of its argument bytes.
    if blocks and blocks.targets == ("opencl",) and blocks.value >= 64:
        implied["max_argument_bytes"] = blocks._replace(value=16 * blocks.value)
    return implied
