"""`-o NAME=PATH` for a `temp`, and the API's `temps=`."""

import numpy as np
import pytest

import shaderc_tool as gs

CHAIN = """param int N; in float a[N]; temp float b[N]; temp float c[N]; temp float d[N]; out float o[N];
kernel one[N] { $b[gid.x] = $a[gid.x]$ + 1.0$; }
kernel two[N] { $c[gid.x] = 2.0 * $b[gid.x]$$; }
kernel three[N] { $d[gid.x] = $c[N - 1 - gid.x]$$; }
kernel four[N] { $o[gid.x] = $d[(gid.x + 1) % N]$$; }"""
A = np.arange(5.0)
DUE = {"b": A + 1, "c": 2 * A + 2, "o": np.roll(2 * A[::-1] + 2, -1)}


@pytest.mark.parametrize("temps", ["b", ["b", "c"]])
def test_a_saved_temp_is_an_output(run, temps):
    assert run(CHAIN, {"a": A}).keys() == {"o"}
    results = run(CHAIN, {"a": A}, temps=temps)
    assert results.keys() == {"o", *temps}
    assert all((array == DUE[name]).all() for name, array in results.items())


def test_the_command_saves_and_compares_them(cli):
    np.save("a.npy", A)
    np.savez("due.npz", **DUE)
    run = ["run", "-", "--no-validate", "-i", "a=a.npy"]
    cli(*run, "-o", "b=b.npy", "--expect", "c=due.npz", stdin=CHAIN)
    assert (np.load("b.npy") == DUE["b"]).all()
    assert "choose from b, c, d, o" in cli(*run, "-o", "zz=b.npy", stdin=CHAIN, status=1).stderr


def test_a_check_lets_it_be_partly_written(run):
    text = (
        "temp int t[4]; out int o[1]; kernel k[1] { $t[1] = 7$; } kernel l[1] { $o[0] = $t[1]$$; }"
    )
    assert run(text, check=True, temps=["t"])["t"].tolist() == [0, 7, 0, 0]


def test_inferred_and_called_files_temps(gl, folder):
    (folder / "chain.tmpl").write_text(CHAIN)
    program = gs.loads("""import "chain.tmpl"; in float x[5]; temp between; out float y[5];
        chain(a = x, o = between); chain(a = between, o = y);""")
    results = gl.run(program, {"x": A}, temps=["between", "chain_b", "chain2_b"], validate=False)
    assert (results["between"] == DUE["o"]).all() and (results["chain_b"] == DUE["b"]).all()
    assert (results["chain2_b"] == DUE["o"] + 1).all()


def test_only_a_temp_can_be_named():
    with pytest.raises(gs.DataError, match="there is no `temp` 'a'"):
        gs.compile(gs.loads(CHAIN), temps=["a"])
