"""The shaders of a header. Each is stored once, however many dispatches and variants run it."""

from __future__ import annotations

import hashlib

from shaderc_tool.artifacts import c_text
from shaderc_tool.plan.shader import Shader
from shaderc_tool.targets.target import Binary


def digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:32]


class Sources:
    def __init__(self, prefix: str) -> None:
        self.prefix = prefix
        self.texts: dict[str, tuple[str, list[str]]] = {}  # by source: the array's name, its pieces
        self.binaries: dict[str, tuple[str, memoryview]] = {}  # the array's name, its words

    def text(self, source: str) -> c_text.Row:
        """Stores it, and gives its `gpushade_source`."""
        if source not in self.texts:
            self.texts[source] = f"{self.prefix}_source_{len(self.texts)}", c_text.pieces(source)
        name, pieces = self.texts[source]
        return {"pieces": name, "count": len(pieces)}

    def binary(self, shader: Shader, binary: Binary) -> tuple[str, int]:
        """Stores it, and gives its array and the bytes of that."""
        if shader.source not in self.binaries:
            words = memoryview(binary.compile(shader)).cast("I")
            self.binaries[shader.source] = f"{self.prefix}_spirv_{len(self.binaries)}", words
        name, words = self.binaries[shader.source]
        return name, words.nbytes
