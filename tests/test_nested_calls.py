"""Calls with effects are printed where the user wrote them, if that keeps their order."""

import pytest

import shaderc_tool as gs

NESTING = """out int o[8] = 0; shared int board[8]; int n;
int next() { return n++; }
int traded(int v) { board[gid.x] = v; barrier(); return board[7 - gid.x]; }
kernel k[8] workgroup(8) { int r = gid.x; %s $o[gid.x] = r$; }"""


@pytest.mark.parametrize(
    ("body", "printed"),
    [
        ("r = next();", "r = next();"),
        ("r += r * traded(r);", "r += r * traded(r);"),
        ("r = traded(next());", "r = traded(next());"),
        ("if (next() > r && n > 0) r = 1;", "if (next() > r && n > 0) r = 1;"),
        ("r = atomicAdd($o[0]$, 1) + 1;", "r = atomicAdd(o[0], 1) + 1;"),
        ("r = next() - next();", "int result = next(); r = result - next();"),
        ("r = next() + n;", "int result = next(); r = result + n;"),
        ("n += next();", "int result = next(); n += result;"),
        ("r = traded(r) + $o[0]$;", "int result = traded(r); r = result + o[0];"),
        ("int mine = next(); r = mine;", "int mine = next(); r = mine;"),
    ],
)
def test_a_call_is_printed_in_its_expression_where_the_order_allows(body, printed):
    (shader,) = gs.compile(gs.loads(NESTING % body), optimize=0)
    assert printed in " ".join(shader.source.split())
