"""The choices that a user makes for a compilation."""

from __future__ import annotations

from collections.abc import Collection
from typing import Any, NamedTuple

from shaderc_tool.compiler.values import parameter_of
from shaderc_tool.diagnostics.errors import UsageError, suggestion
from shaderc_tool.front.options import FrontOptions
from shaderc_tool.targets.registry import DEFAULT_TARGET, TARGETS

STORAGES = ("buffer", "texture", "auto")
_CHOICES: dict[str, Collection[object]] = {
    "target": TARGETS,
    "storage": STORAGES,
    "mediump_bits": (16, 32),
    "optimize": (0, 1),
}


class Options(NamedTuple):
    target: str = DEFAULT_TARGET
    inline: bool | Collection[str] = False  # all parameters, or the named ones
    storage: str | None = None
    samplers: bool = False
    half: bool = False
    mediump: bool = False
    mediump_bits: int | None = None  # for a run: 16 or 32, whatever the device would choose
    optimize: int = 1
    validate: bool = True
    check: bool = False  # instrument the kernels; as a keyword, it also turns the optimiser off
    messages: bool = True  # whether a check keeps `printf` and `assert`
    temps: Collection[str] = frozenset()  # those that are saved, and so become `out`
    dump_ir: bool = False  # keep the IR after each pass in the plan's `dump`
    may_split: bool = True  # a kernel into two shaders; not for an output that holds only one

    @property
    def front(self) -> FrontOptions:
        # The optimiser moves and repeats code, so it never sees a message.
        keeps_messages = self.check and self.messages and not self.optimize
        return FrontOptions(self.half, self.mediump, keeps_messages, frozenset(self.temps))

    @property
    def is_instrumented(self) -> bool:
        return bool(self.check or self.mediump_bits)

    @classmethod
    def from_keywords(cls, **keywords: Any) -> Options:
        for name in keywords.keys() - cls._fields:
            raise UsageError(f"unknown option '{name}'", fix=suggestion(name, cls._fields))
        options = cls(**{name: value for name, value in keywords.items() if value is not None})
        for name, choices in _CHOICES.items():
            if (value := getattr(options, name)) not in (*choices, None):
                fix = f"choose from {', '.join(map(str, choices))}"
                raise UsageError(f"unknown {name} {value!r}", fix=fix)
        temps = [options.temps] if isinstance(options.temps, str) else options.temps
        options = options._replace(temps=frozenset(temps))
        is_as_written = options.check or options.mediump_bits == 16
        return options._replace(optimize=0) if is_as_written else options

    def inlining(self, names: Collection[str]) -> Options:
        if self.inline and not isinstance(self.inline, Collection):
            return self._replace(inline=True)
        return self._replace(inline=frozenset({*(self.inline or ()), *map(parameter_of, names)}))
