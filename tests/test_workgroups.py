import json
from math import prod

from hypothesis import given, settings
from hypothesis import strategies as st

import shaderc_tool as gs

STRATEGY_OF = {
    "gl_default_calculator": "default",
    "get_possible_work_groups": "fast",
    "get_possible_work_groups_conv": "conv",
    "get_possible_work_groups_x_multiple_of": "x-multiple",
    "get_possible_work_groups_xy_multiple_of": "xy-multiple",
    "get_work_group_xy128_simple": "xy128-simple",
    "get_work_group_xy128_conv": "xy128-conv",
    "get_work_group_xy128_conv_linear": "xy128-conv-linear",
}


def is_legal(group, max_size, limit):
    return prod(group) <= limit and all(1 <= a <= b for a, b in zip(group, max_size, strict=True))


def test_agrees_with_litert(reference_data):
    data = json.loads((reference_data / "work_groups.json").read_text())
    assert len(data["cases"]) == 277
    for case in data["cases"]:
        output, limit = (
            case["output"],
            case.get("kernel_max_invocations", case.get("max_invocations")),
        )
        if "candidates" in case:
            assert list(gs.first_suitable_workgroup(case["candidates"], limit)) == output
            continue
        if "width" in case:
            assert gs.xy128_needs_more_groups(case["width"], case["height"]) == output
            continue
        groups = gs.workgroups(
            case["grid"],
            "exhaustive" if case.get("tuning") == "exhaustive" else STRATEGY_OF[case["function"]],
            data["device_descriptions"].get(case.get("device"), ""),
            max_invocations=limit,
            **{key: case[key] for key in ("max_size", "multiplier", "z_alignment") if key in case},
        )
        if case.get("reference_exceeds_limits") or case.get("reference_crashes"):
            assert groups
            assert all(is_legal(group, case["max_size"], limit) for group in groups)
        else:
            expected = [output] if output and isinstance(output[0], int) else output
            assert sorted(groups) == sorted(set(map(tuple, expected))), case


def triples(most):
    return st.tuples(*[st.integers(1, most)] * 3)


@settings(max_examples=300)
@given(
    triples(5000),
    st.sampled_from(["default", "fast", "conv", "exhaustive", "x-multiple", "xy-multiple"]),
    st.sampled_from(["", "Mali-G76", "Adreno (TM) 640", "Adreno (TM) 330", "Apple M1"]),
    triples(1024),
    st.integers(1, 1024),
)
def test_every_pick_is_legal(grid, strategy, device, max_size, limit):
    groups = gs.workgroups(grid, strategy, device, max_size=max_size, max_invocations=limit)
    assert groups or strategy.endswith("multiple")
    assert all(is_legal(group, max_size, limit) for group in groups)


def test_command(cli):
    assert cli("workgroups", "64", "64", "8", "--device", "Mali-G76").stdout == "[[4, 4, 8]]\n"
    arguments = [
        "workgroups",
        "17",
        "9",
        "5",
        "--strategy",
        "fast",
        "--json",
        "--max-invocations",
        "1024",
    ]
    assert json.loads(cli(*arguments, "--max-size", "1024,1024,64").stdout) == [[9, 9, 5]]
    cli(*arguments, "--max-size", "1,2", status=2)
    cli("workgroups", "0", "1", "1", status=2)


def test_the_plain_lowering_uses_the_default_strategy():
    program = gs.loads("kernel k[100, 100, 20] {}")
    for device in ("", "Mali-G76", "Adreno (TM) 640"):
        plan = gs.compile(program, device=device, optimize=0, validate=False)
        assert [plan[0].workgroup] == gs.workgroups((100, 100, 20), "default", device)
