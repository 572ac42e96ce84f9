"""Makes `printf` and `assert` write to a log, with the code of templates/kernels/messages.tmpl.j2.

Millions of invocations may have a message, in any order, and only the first by `gid` are wanted. So
each message is ranked against those that its dispatch has had so far, and is logged only if it is
among the first. That lets in a few that are overtaken later, and the host sorts them out.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from shaderc_tool.analysis.effects import effects_of, without_unreached
from shaderc_tool.front.program import generated_module
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.intrinsics import GROUP_COUNT, GROUP_SIZE
from shaderc_tool.ir.types import IVEC3, Numeric
from shaderc_tool.ir.walk import rewrite_statements, statements
from shaderc_tool.passes.instrument.checks import unused_prefix
from shaderc_tool.passes.instrument.message_log import MessageLog, MessageSite
from shaderc_tool.render import render


def _has_messages(kernel: n.Kernel) -> bool:
    return n.MESSAGE in effects_of(kernel).names


def _site(kernel: n.Kernel, message: n.Message) -> MessageSite:
    """Its stream is not numbered yet."""
    values = message.arguments[1:] if message.is_assertion else message.arguments
    types = tuple(value.type for value in values if isinstance(value.type, Numeric))
    stream = 0 if message.is_assertion else None
    return MessageSite(kernel.name, message.span, message.format, types, stream)


def log_messages(module: n.Module) -> tuple[n.Module, MessageLog | None]:
    found = dict.fromkeys(
        _site(kernel, node.call)
        for kernel in filter(_has_messages, module.kernels)
        for node in statements(kernel)
        if isinstance(node, n.Invoke) and isinstance(node.call, n.Message)
    )
    if not found:
        return module, None
    assertions = [site for site in found if site.is_assertion]
    prints = [site for site in found if not site.is_assertion]
    numbered = (site._replace(stream=stream) for stream, site in enumerate(assertions))
    prefix = unused_prefix("message", module)
    log = MessageLog(f"{prefix}log", (*numbered, *prints), len(assertions))
    own = generated_module(render("kernels/messages.tmpl.j2", _=prefix, log=log))
    symbols = {each.symbol.name.removeprefix(prefix): each.symbol for each in own.functions}
    loggers = {site: symbols[f"site{at}"] for at, site in enumerate([*assertions, *prints])}

    def logging(kernel: n.Kernel) -> n.Kernel:
        def change(node: Any) -> Any:
            if isinstance(node, n.Invoke) and isinstance(message := node.call, n.Message):
                logger = loggers[_site(kernel, message)]
                return n.Invoke(build.call(logger, *message.arguments, span=message.span))
            return node

        changed = rewrite_statements(kernel, change)
        return without_unreached(
            replace(
                changed,
                globals=(*own.globals, *changed.globals),
                functions=(*own.functions, *changed.functions),
                body=(n.Invoke(build.call(symbols["begin"], _running(kernel))), *changed.body),
            )
        )

    def with_followers(kernels: tuple[n.Kernel, ...]) -> Iterator[n.Kernel]:
        for kernel in kernels:
            if _has_messages(kernel):
                yield logging(kernel)
                yield replace(own.kernels[0], name=f"{prefix}next_{kernel.name}")
            else:
                yield kernel

    stages = (s._replace(kernels=tuple(with_followers(s.kernels))) for s in module.stages)
    return module._replace(objects=(*module.objects, *own.objects), stages=tuple(stages)), log


def _running(kernel: n.Kernel) -> n.Expr:
    """How many invocations run the body, along each axis."""
    if kernel.whole_groups:
        return build.construct(IVEC3, build.binary("*", GROUP_COUNT, GROUP_SIZE))
    return build.construct(IVEC3, *build.padded(kernel.grid))
