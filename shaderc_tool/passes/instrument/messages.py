"""Makes `printf` and `assert` write to a log, with the code of templates/kernels/messages.tmpl.j2.

Millions of invocations may have a message, in any order, and only the first by `gid` are wanted. So
each message is ranked against those that its dispatch has had so far, and is logged only if it is
among the first. That lets in a few that are overtaken later, and the host sorts them out.
"""

from __future__ import annotations

from collections import Counter
from dataclasses import replace
from typing import Any

from shaderc_tool.analysis.effects import effects_of, without_unreached
from shaderc_tool.front.program import generated_module
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.intrinsics import GROUP_COUNT, GROUP_SIZE
from shaderc_tool.ir.stages import expand_kernels
from shaderc_tool.ir.types import IVEC3, Numeric
from shaderc_tool.ir.walk import rewrite_statements, statements
from shaderc_tool.passes.instrument.checks import unused_prefix
from shaderc_tool.passes.instrument.message_log import MessageLog, MessageSite
from shaderc_tool.render import render


def _has_messages(kernel: n.Kernel) -> bool:
    return n.MESSAGE in effects_of(kernel).names


def _site(kernel: n.Kernel, message: n.Message) -> MessageSite:
    values = message.arguments[1:] if message.is_assertion else message.arguments
    types = tuple(value.type for value in values if isinstance(value.type, Numeric))
    return MessageSite(kernel.name, message.span, message.format, types, message.is_assertion)


def log_messages(module: n.Module) -> tuple[n.Module, MessageLog | None]:
    """For kernels that are instrumented already, and so have no `return` in their own bodies."""
    found = dict.fromkeys(
        _site(kernel, node.call)
        for kernel in filter(_has_messages, module.kernels)
        for node in statements(kernel)
        if isinstance(node, n.Invoke) and isinstance(node.call, n.Message)
    )
    if not found:
        return module, None
    prefix = unused_prefix("message", module)
    log = MessageLog(f"{prefix}log", tuple(sorted(found, key=lambda site: not site.is_assertion)))
    numbers = {site: number for number, site in enumerate(log.sites)}
    assertions = Counter(site.kernel for site in log.sites if site.is_assertion)
    most = max(assertions.values(), default=1)
    own = generated_module(
        render("kernels/messages.tmpl.j2", _=prefix, log=log, most_assertions=most)
    )
    symbols = {each.symbol.name.removeprefix(prefix): each.symbol for each in own.functions}

    def invoke(function: str, *arguments: build.Operand) -> n.Invoke:
        return n.Invoke(build.call(symbols[function], *arguments))

    def logging(kernel: n.Kernel) -> n.Kernel:
        # Its assertions have the numbers from `first` on.
        first = next(numbers[site] for site in log.sites if site.kernel == kernel.name)
        count = assertions[kernel.name]

        def change(node: Any) -> Any:
            if not (isinstance(node, n.Invoke) and isinstance(message := node.call, n.Message)):
                return node
            number = numbers[_site(kernel, message)]
            if message.is_assertion:
                return invoke(f"site{number}", number - first, *message.arguments)
            return invoke(f"site{number}", *message.arguments)

        changed = rewrite_statements(kernel, change)
        body = (invoke("begin", _running(kernel), count), *changed.body)
        if count:
            body += (invoke("end", first, count),)
        return without_unreached(
            replace(
                changed,
                globals=(*own.globals, *changed.globals),
                functions=(*own.functions, *changed.functions),
                body=body,
            )
        )

    def with_follower(kernel: n.Kernel) -> list[n.Kernel]:
        if not _has_messages(kernel):
            return [kernel]
        return [logging(kernel), replace(own.kernels[0], name=f"{prefix}next_{kernel.name}")]

    stages = expand_kernels(module.stages, with_follower)
    return module._replace(objects=(*module.objects, *own.objects), stages=stages), log


def _running(kernel: n.Kernel) -> n.Expr:
    """How many invocations run the body, along each axis."""
    if kernel.whole_groups:
        return build.construct(IVEC3, build.binary("*", GROUP_COUNT, GROUP_SIZE))
    return build.construct(IVEC3, *build.padded(kernel.grid))
