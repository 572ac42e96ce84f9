"""The Jinja2 environment. Users' text reaches a template only as a value."""

from __future__ import annotations

from contextlib import suppress
from functools import cache

import jinja2

from shaderc_tool import resources


class _BestEffortCache(jinja2.FileSystemBytecodeCache):
    """A damaged cache or a full disk costs time, and nothing else."""

    def load_bytecode(self, bucket: jinja2.bccache.Bucket) -> None:
        try:
            super().load_bytecode(bucket)
        except Exception:  # unpickling may raise anything
            bucket.reset()

    def dump_bytecode(self, bucket: jinja2.bccache.Bucket) -> None:
        with suppress(OSError):
            super().dump_bytecode(bucket)


@cache
def _environment() -> jinja2.Environment:
    folder = resources.cache_folder()
    return jinja2.Environment(
        loader=jinja2.FileSystemLoader(resources.TEMPLATES),
        bytecode_cache=_BestEffortCache(str(folder)) if folder else None,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        auto_reload=False,
    )


def render(template: str, **values: object) -> str:
    return _environment().get_template(template).render(values)
