"""Barriers under conditions that a whole group shares, though WGSL's rules cannot prove it.

python tests/uniformity_generator.py FIRST LAST [DEVICE] [--jobs N]
"""

import kernel_generator
import seeds

# Each is the same for a group's invocations.
UNPROVEN = [
    "int(gl_GlobalInvocationID.x - gl_LocalInvocationID.x)",
    "gid.x / int(gl_WorkGroupSize.x)",
    "gid.y - int(gl_LocalInvocationID.y)",
    "(OWN >> 12)",
]


class Unproven(kernel_generator.Tangled):
    def same_for_all(self):
        proven = super().same_for_all()
        return proven.replace("int(gl_WorkGroupID.x)", self.pick(UNPROVEN), self.chance(0.6))

    def together(self, depth):
        count, bound = self.name("n"), f"({self.pick(UNPROVEN)} + P & 3)"
        match self.random.randint(0, 9):
            case 0 if depth:
                return f"for (int i = 0; i < {bound}; ++i) {self.phases(depth - 1)}"
            case 1 if depth:
                return f"""int {count} = 0; while ({count}++ < 3) {{
                  if ({self.same_for_all()}) {self.pick(["continue", "break", "return"])};
                  {self.phases(depth - 1)} if ({self.condition()}) continue; r += {count}; }}"""
            case 2 if depth:
                return f"switch ({bound}) {{ case 0: s++; case 1: {self.phases(0)} break; case 2: r--; }}"
        return super().together(depth)

    def block(self, depth, *jumps):
        """Short, since the control around the barriers is what matters."""
        return super().block(0, *jumps)


def check(device, seed):
    return kernel_generator.check(device, seed, Unproven, kernel_generator.opened_gl())


if __name__ == "__main__":
    seeds.main(check, {})
