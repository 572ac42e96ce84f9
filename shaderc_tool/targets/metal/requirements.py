"""What an app must build its library with, and what its device must have."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import Any

from shaderc_tool.plan.shader import Shader

_SUBGROUPS = re.compile(r"\b(simd|simdgroup|quad)_\w+\(|\[\[\w*simd")


def stated_requirements(shaders: Iterable[Shader]) -> dict[str, Any]:
    has_subgroups = any(_SUBGROUPS.search(shader.source) for shader in shaders)
    return {
        "api": "Metal Shading Language 3.0",
        "features": ["simd_groups"] if has_subgroups else [],
        "extensions": [],
        "math_mode": "safe",
    }
