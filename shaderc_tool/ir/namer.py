"""Chooses the name that each thing is printed with, so that no two collide."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import Protocol


class IsReserved(Protocol):
    def __call__(self, name: str, *, is_global: bool) -> bool: ...


class Namer:
    """The user's names stay, unless reserved or hiding another. Generated ones give way."""

    def __init__(self, users_names: Collection[str], is_reserved: IsReserved) -> None:
        self.users_names = users_names  # in the whole file
        self.users_locals = users_names  # in the current function
        self.is_reserved = is_reserved
        self.names: dict[object, str] = {}
        self.globals: set[str] = set()
        self.unhideable: Collection[str] = ()  # the outer names that the current function needs
        self.locals: dict[str, None] = {}  # those in scope, innermost last
        self.suffixes: dict[str, int] = {}  # the last number that each stem was given

    def __getitem__(self, thing: object) -> str:
        return self.names[thing]

    def global_(self, thing: object, wish: str, *, is_users: bool) -> str:
        if thing not in self.names:
            self.names[thing] = self._choose(wish, is_users, self.globals, is_global=True)
            self.globals.add(self.names[thing])
        return self.names[thing]

    def local(self, thing: object, wish: str, *, is_users: bool) -> str:
        name = self.names[thing] = self._choose(wish, is_users, self.unhideable, is_global=False)
        self.locals[name] = None
        return name

    def member(self, name: str, siblings: Collection[str]) -> str:
        """A struct's member. glslang takes any `.length` for the method."""
        if not (self.is_reserved(name, is_global=False) or name == "length"):
            return name
        spelling = f"{name}_"
        while spelling in siblings or self.is_reserved(spelling, is_global=False):
            spelling = f"v{spelling}"
        return spelling

    @contextmanager
    def scope(
        self, unhideable: Collection[str] | None = None, users_names: Collection[str] | None = None
    ) -> Iterator[None]:
        """A block; or a function, with the outer names that it needs and the user's names in it."""
        if unhideable is not None:
            self.unhideable, self.suffixes = unhideable, {}
            self.users_locals = self.users_names if users_names is None else users_names
        count = len(self.locals)
        yield
        while len(self.locals) > count:
            self.locals.popitem()

    def _choose(self, wish: str, is_users: bool, taken: Collection[str], is_global: bool) -> str:
        # Names with two underscores in a row belong to the driver.
        stem = re.sub(r"[\W_]+", "_", wish).rstrip("_")
        stem = stem if re.match(r"(?!gl(_|$))[A-Za-z_]", stem, re.IGNORECASE) else f"v{stem}"
        name = wish if is_users and "__" not in wish else stem
        # Counting on, not from 2 again, keeps thousands of temporaries linear.
        suffixes = self.suffixes if self.locals else {}
        users_names = self.users_names if is_global else self.users_locals
        while (
            name in taken
            or name in self.locals
            or (name in users_names and not (is_users and name == wish))
            or self.is_reserved(name, is_global=is_global)
        ):
            if self.is_reserved(f"{stem}_2", is_global=is_global):
                stem = f"v{stem}"  # a whole family of names is reserved
            suffixes[stem] = suffixes.get(stem, 1) + 1
            name = f"{stem}_{suffixes[stem]}"
        return name
