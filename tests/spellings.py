"""The many ways in which people type one counted loop, and one accumulation."""

import re
from itertools import product
from typing import NamedTuple

# The counter's start, its test, and what it is ahead of the index. `{n}` is the number of rounds.
RANGES = {
    "up": ("0", "<", "{n}", 0),
    "up until equal": ("0", "!=", "{n}", 0),
    "up to the last": ("0", "<=", "{n} - 1", 0),
    "up from one": ("1", "<=", "{n}", 1),
    "down": ("{n} - 1", ">=", "0", 0),
    "down to minus one": ("{n} - 1", "!=", "-1", 0),
    "down from the count": ("{n}", ">", "0", 1),
    "down to one": ("{n}", ">=", "1", 1),
    "down until zero": ("{n}", "!=", "0", 1),
    "down until it wraps": ("{n} - 1", "<", "{n}", 0),
}
ONLY_FOR = {"up to the last": "int", "down": "int", "down until it wraps": "uint"}
STEPS = ("{sign}{sign}{k}", "{k}{sign}{sign}", "{k} {sign}= {one}", "{k} = {k} {sign} {one}")
FORMS = {
    "for": "for ({type} {k} = {start}; {test}; {step}) {{ {body} }}",
    "declared before": "{type} {k}; for ({k} = {start}; {test}; {step}) {{ {body} }}",
    "set before": "{type} {k} = {start}; for (; {test}; {step}) {{ {body} }}",
    "break": "for ({type} {k} = {start};; {step}) {{ if ({done}) break; {body} }}",
    "while": "{type} {k} = {start}; while ({test}) {{ {body} {step}; }}",
    "while true": "{type} {k} = {start}; while (true) {{ if (!({test})) {{ break; }} {body} {step}; }}",
    "step first": "{type} {k} = {start}; while ({test}) {{ {step}; {stepped_body} }}",
    "step in the test": "for ({type} {k} = {start}; {stepping_test};) {{ {stepped_body} }}",
    "step before the test": "{type} {k} = {before_start}; while ({stepped_test}) {{ {body} }}",
}
STEP_AFTER_BODY = ("while", "while true")  # `continue` would skip it
_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<=", "!=": "!="}
_NEGATED = {"<": ">=", "<=": ">", ">": "<=", ">=": "<", "!=": "=="}


class Loop(NamedTuple):
    form: str = "for"
    range: str = "up"
    type: str = "int"
    step: str = STEPS[0]
    is_mirrored: bool = False  # `n > k` for `k < n`

    def text(self, index, rounds, body):
        """Runs the body with the int `index` at each of 0 to `rounds` - 1, up or down."""
        start, op, bound, lead = RANGES[self.range]
        k, sign = f"{index}_", "+" if self.range.startswith("up") else "-"
        start, bound, one = (self._typed(part, rounds) for part in (start, bound, "1"))
        is_last = start.endswith(f" - {one}")
        after_start = start.removesuffix(f" - {one}") if is_last else f"{start} + {one}"

        def compared(counter, op):
            if self.is_mirrored:
                return f"{bound} {_MIRRORED.get(op, op)} {counter}"
            return f"{counter} {op} {bound}"

        def with_index(lead):
            value = k if self.type == "int" else f"int({k})"
            return f"int {index} = {value}{f' - {lead}' if lead else ''}; {body}".replace(
                "- -", "+ "
            )

        return FORMS[self.form].format(
            type=self.type,
            k=k,
            start=start,
            test=compared(k, op),
            done=compared(k, _NEGATED[op]),
            stepping_test=compared(k + sign * 2, op),
            stepped_test=compared(sign * 2 + k, op),
            step=self.step.format(k=k, sign=sign, one=one),
            before_start=f"{start} - {one}" if sign == "+" else after_start,
            body=with_index(lead),
            stepped_body=with_index(lead + int(f"{sign}1")),
        )

    def _typed(self, value, rounds):
        if self.type == "int":
            return value.format(n=rounds)
        return re.sub(r"\d", r"\g<0>u", value).format(n=f"uint({rounds})")


LOOPS = [
    loop
    for loop in map(Loop._make, product(FORMS, RANGES, ("int", "uint"), STEPS, (False, True)))
    if ONLY_FOR.get(loop.range, loop.type) == loop.type
]

# `{0}` combines the total with the term, and `{1}` the term with the total.
ACCUMULATIONS = {
    "operator": "{compound};",
    "total first": "{s} = {0};",
    "term first": "{s} = {1};",
    "temporary total": "{{ {type} next = {0}; {s} = next; }}",
    "temporary term": "{{ {type} term = {t}; {s} = {with_term}; }}",
    "old total": "{{ {type} old = {s}; {s} = {with_old}; }}",
    "helper": "{s} = {name}_of({s}, {t});",
    "helper, term first": "{s} = {name}_of({t}, {s});",
    "helper with a variable": "{s} = {name}_in_steps({s}, {t});",
    "helper that updates": "{s} = {name}_updated({s}, {t});",
    "helper and temporary": "{{ {type} next = {name}_of({t}, {s}); {s} = next; }}",
    "inout": "{name}_into({s}, {t});",
}


class Accumulator(NamedTuple):
    name: str
    type: str
    formula: str  # of two operands
    operator: str = ""

    def helpers(self):
        name, type_, both = self.name, self.type, self.formula.format("p", "q")
        return f"""
        {type_} {name}_of({type_} p, {type_} q) {{ return {both}; }}
        {type_} {name}_in_steps({type_} p, {type_} q) {{ {type_} r = {both}; return r; }}
        {type_} {name}_updated({type_} p, {type_} q) {{ p = {both}; return p; }}
        void {name}_into(inout {type_} p, {type_} q) {{ p = {both}; }}\n"""

    def text(self, spelling, total, term):
        combined = self.formula.format
        plain = combined(total, term)
        return ACCUMULATIONS[spelling].format(
            plain,
            combined(term, total),
            compound=f"{total} {self.operator} {term}" if self.operator else f"{total} = {plain}",
            with_term=combined("term", total),
            with_old=combined("old", term),
            name=self.name,
            type=self.type,
            s=total,
            t=term,
        )
