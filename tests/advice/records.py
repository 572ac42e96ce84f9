"""Structs and matrices, as elements and as parameters."""

import numpy as np

import shaderc_tool as gs
from advice.case import call, code, command, top

PAIR = "struct Pair { float a; vec2 b; };"
READER = PAIR + "in Pair ps[2]; out float o[2]; kernel k[2] { $o[gid.x] = $ps[gid.x].a$$; }"
GOOD = np.zeros(2, [("a", "f4"), ("b", "f4", 2)])


def given(help_, bad, text=READER, good=GOOD):
    files = {"bad.npy": bad, "good.npy": good}
    return command(help_, "run k.tmpl -i ps=«bad→good».npy", files, tmpl=text)


CASES = [
    code("remove `texture`", "$q[0].a = 1.0$;", PAIR + "inout «texture→» Pair q[1];"),
    code("an object's element decides", "$q[0] = 1.0$;", "out «highp→» float q[1];", "-w"),
    code("write = 0", "$q[0][0][0] = 1.0$;", "temp mat2 q[1] = «1→0»;", "-w"),
    code("make the member a float", "$q[0] = $q[1]$$;", "struct S { «bool→int» on; }; inout S q[2];", "-w"),
    code("make the member an `int`", "atomicAdd($q[0].n$, 1);", "struct S { «float→int» n; }; inout S q[1];"),
    top("an object of its own", "«struct S { float a[300000]; }; in S q[1];→in float q[300000];»", "-w"),
    command("give a value for each part", "check k.tmpl -w -p «p=1→p.a=1»", tmpl=READER + "param Pair p = Pair(0.0, vec2(0.0));"),
    call("give the columns", lambda pick: gs.compile(gs.loads(READER + "param mat2x3 m;"), params={"m": np.zeros(pick((3, 2), (2, 3)))}, validate=False)),
    command("name a .npy or a .bin", "run k.tmpl -i ps=«a.png→a.npy»", {"a.npy": GOOD}, tmpl=READER),
    given("give a structured array", np.zeros((2, 3))),
    given("give a structured array of", GOOD[["a"]]),
    given("a vecN member has the shape", np.zeros(2, [("a", "f4"), ("b", "f4", 3)])),
    given("its columns, and then its rows", np.zeros((2, 3, 2)), READER.replace("in Pair", "in mat2x3").replace(".a$", "[1].z$"), np.zeros((2, 2, 3))),
]  # fmt: skip
