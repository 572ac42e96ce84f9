"""What Mesa's compilers for phones make of the examples and the plain kernels. Nothing is timed.

It needs `gpushade stats --install`.
"""

import argparse
from pathlib import Path

import shaderc_tool as gs
from shaderc_tool import api
from shaderc_tool.analysis.effects import own_effects
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.types import base_of, words_of
from shaderc_tool.ir.walk import statements, walk

ROOT = Path(__file__).parent.parent
FILES = [*sorted(ROOT.glob("examples/*.tmpl")), *sorted(ROOT.glob("benchmarks/plain/*.tmpl"))]
PHONES = "Mali-G52", "Mali-G76", "Mali-G610", "Adreno 630", "Adreno 750"
PRECISIONS = {"fp32": {}, "fp16": {"half": True, "mediump": True}}
CONTRACTIONS = [
    ("benchmarks/plain/matmul.tmpl", "matmul"),
    ("benchmarks/plain/linear.tmpl", "linear"),
    ("benchmarks/plain/conv.tmpl", "conv"),
    ("benchmarks/plain/attention.tmpl", "score"),
    ("benchmarks/plain/attention.tmpl", "weigh"),
    ("examples/conv.tmpl", "conv"),
]


def _multiplications(node):
    if isinstance(node, n.Binary) and node.op == "*" and base_of(node.type) == "float":
        return max(words_of(node.left.type), words_of(node.right.type))
    return 0


def _loads_per_multiply_add(kernel):
    """In the worst of its innermost loops."""
    loops = (node for node in statements(kernel) if isinstance(node, n.For))
    bodies = [list(walk(*loop.body)) for loop in loops if not own_effects(*loop.body).loops]
    return max(
        sum(isinstance(node, n.Access) for node in body) / sum(map(_multiplications, body))
        for body in bodies
    )


def share_of_loads(path, name, phone, **options):
    """Its inner loop's loads for each multiply-add, as a share of those as it is written."""
    compilation = api.compilation(gs.load(ROOT / path), phone, None, **options)
    scheduler = compilation.variant(gs.Schedule()).scheduler(name)
    written, scheduled = scheduler.workload.flattened, scheduler.scheduled(None).kernel
    return _loads_per_multiply_add(scheduled) / _loads_per_multiply_add(written)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", action="append", help="repeatable; five phones by default")
    parser.add_argument("--target", default="gles")
    given = parser.parse_args()
    programs = list(map(gs.load, FILES))
    for phone in given.device or PHONES:
        for precision, options in PRECISIONS.items():
            options = options | {"target": given.target}
            found = gs.stats(programs, device=phone, **options)
            spilling = [f"{Path(each.file).stem}.{each.kernel}" for each in found.spilling]
            print(f"{phone}, {precision}: of {len(found.shaders)} shaders, {spilling} spill")
            counts = {(Path(each.file), each.kernel): each.counts for each in found.shaders}
            for path, name in [*CONTRACTIONS, ("examples/conv_winograd.tmpl", "conv")]:
                own = counts[ROOT / path, name]
                line = f"  {path:<34}{name:<8}{own.registers:4} registers{own.occupancy:6.0%}"
                if (path, name) in CONTRACTIONS:
                    line += f"{share_of_loads(path, name, phone, **options):6.2f} of the loads"
                print(line, flush=True)


if __name__ == "__main__":
    main()
