"""A plan's commands, and the barriers among them."""

from hypothesis import given, settings
from hypothesis import strategies as st

import shaderc_tool as gs
from shaderc_tool.ir.constants import evaluate
from shaderc_tool.plan.commands import Barrier, Clear, Dispatch, Repeat
from shaderc_tool.plan.hazards import Dependency, Use
from shaderc_tool.plan.resource import Access


def test_commands_say_what_waits_for_what_under_any_target():
    program = gs.loads("""in int a[9]; temp texture ivec4 t[9]; out buffer int b[9] = 7;
    kernel one[9] { $t[gid.x] = ivec4($a[gid.x]$)$; }
    repeat (3) { kernel two[8] { $b[gid.x] += $t[8 - gid.x]$.x$; } }""")
    for target in ("gles", "vulkan", "opencl"):
        plan = gs.compile(program, target=target, validate=False)
        clear, one, repeat, last = plan.commands
        assert (clear, one) == (Clear(plan.resources[2], 7), Dispatch(plan[0]))
        barrier, two = repeat.body
        assert (evaluate(repeat.rounds), two) == (3, Dispatch(plan[1]))
        assert barrier.dependencies == (
            Dependency(Use("t", Access.IMAGE, True), Use("t", Access.IMAGE, False)),
            Dependency(Use("b", Access.BUFFER, True), Use("b", Access.BUFFER, True)),
        )
        assert Access.ANY in last.waiting


def unrolled(commands, values):
    for command in commands:
        if isinstance(command, Repeat):
            for _ in range(evaluate(command.rounds, values)):
                yield from unrolled(command.body, values)
        else:
            yield command


def assert_ordered(commands):
    """By brute force: between any two dispatches that conflict stands a barrier for the later."""
    for end, later in enumerate(commands):
        waiting = set()
        for earlier in reversed(commands[:end]) if isinstance(later, Dispatch) else ():
            if isinstance(earlier, Barrier):
                waiting |= earlier.waiting
            elif isinstance(earlier, Dispatch):
                wrote = {b.resource.name: b.writes for b in earlier.shader.bindings}
                for resource, _, _, writes in later.shader.bindings:
                    if resource.name in wrote and (writes or wrote[resource.name]):
                        assert waiting & {resource.access, Access.ANY}


COPIES = st.lists(st.permutations("abcd"), min_size=1, max_size=3)


@settings(max_examples=30)
@given(st.lists(st.tuples(st.sampled_from(["", "2", "n"]), COPIES), min_size=1, max_size=3))
def test_every_conflict_has_a_barrier_for_any_count_and_across_executions(stages):
    text = "param int n = 1; inout int a[9]; inout int b[9];"
    text += "inout texture int c[9]; inout texture int d[9];"
    for number, (count, copies) in enumerate(stages):
        kernels = "".join(
            f"kernel k{number}_{at}[9] {{ ${to}[gid.x] = ${source}[8 - gid.x]$$; }}"
            for at, (to, source, *_) in enumerate(copies)
        )
        text += f"repeat ({count}) {{ {kernels} }}" if count else kernels
    for optimize in (0, 1):
        plan = gs.compile(gs.loads(text), optimize=optimize, validate=False)
        for rounds in (0, 1, 3):
            assert_ordered(2 * list(unrolled(plan.commands, {plan.params[0].symbol: rounds})))
