"""Help lines about repeats, swaps, state and grids from device data."""

from advice.case import file

TOP = "param int N = 8; inout int a[N];"
BODY = "{ $a[0] += 1$; }"
KERNEL = f"kernel k[1] {BODY}"
COUNTING = "{ atomicAdd($a[0]$, 1); }"


def case(help_, text):
    return file(help_, f"{TOP}\n{text}")


CASES = [
    case("merge two of them", "«repeat (2) { repeat (2) {→repeat (4) {»" + "repeat (1) {" * 7 + KERNEL + "}" * 8 + "«}→»"),
    case("use fewer rounds", f"repeat («100000→100») {{ repeat (1000) {{ {KERNEL} }} }}"),
    case("shift by 0 to 31 bits", f"repeat (i : «40→32») {{ kernel k[N >> i] {COUNTING} }}"),
    case("use the most that it can be", f"repeat («$a[0]$→N») {{ {KERNEL} }}"),
    case("inside one, loop with `for`", "kernel k[1] { «repeat (2)→for (int i = 0; i < 2; ++i)» { $a[0] += 1$; } }"),
    case("loop with `repeat (i : N)", f"«for (int i = 0; i < N; ++i)→repeat (i : N)» {{ {KERNEL} }}"),
    case("choose with `repeat", f"param bool on = true; «if (on)→repeat (on ? 1 : 0)» {{ {KERNEL} }}"),
    case("write `repeat (N)", f"repeat («int →»i : N) {{ {KERNEL} }}"),
    case("write `repeat (N)", f"repeat (N) «→{{» {KERNEL} «→}}»"),
    case("put it between two kernels", "temp int t[N] = 0; kernel k[1] { $a[0] += 1$; «swap(a, t); }→} swap(a, t);»"),
    case("name two objects", f"temp int t[N] = 0; {KERNEL} swap(«$a$, $t$→a, t»);"),
    case("give both the same element", f"temp «uint→int» t[N] = 0; {KERNEL} swap(a, t);"),
    case("copy it to a `temp` and swap that", f"«in→inout→in» int b[N]; «→→temp int t[N]; kernel c[N] {{ $t[gid.x] = $b[gid.x]$$; }}» {KERNEL} swap(a, «b→b→t»);"),
    case("a buffer too", f"inout «texture→buffer» int b[N]; kernel k[N] {COUNTING} swap(a, b);"),
    case("to make it state", "«in→in→inout» int s[1] «= 1→→= 1»; kernel k[1] { $a[0] += $s[0]$$; }"),
    case("wrap it in min", f"kernel k[«$a[0]$→min($a[0]$, N)»] {COUNTING}"),
    case("convert it with int(…)", f"in float x[1]; kernel k[«min($x[0]$, 8.0)→min(int($x[0]$), 8)»] {COUNTING}"),
    case("compute the size in an earlier kernel", f"int f() {{ return $a[1]$; }} «→temp int t[1]; kernel c[1] {{ $t[0] = f()$; }}» kernel k[min($a[0]$ + «f()→$t[0]$», N)] {COUNTING}"),
]  # fmt: skip
