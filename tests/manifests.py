"""What any host does with a manifest: it fills objects, packs parameters and walks the commands."""

import re

import numpy as np

COUNTERS = ["iteration", *(f"iteration_{depth}" for depth in range(2, 9))]


def first_bytes(object_, inputs):
    if object_["name"] in inputs:
        return inputs[object_["name"]].tobytes().ljust(object_["bytes"], b"\0")
    word = object_["clear_word"] or object_["start_word"] or 0
    return word.to_bytes(4, "little") * (object_["bytes"] // 4)


def struct_bytes(value, type_, layout):
    """Of a struct, an array of them, or one of their fields."""
    if not layout:
        return np.array(value, "f4" if re.match("float|vec|mat", type_) else "i4").tobytes()
    if isinstance(value, list):
        return b"".join(struct_bytes(item, type_, layout) for item in value)
    return b"".join(
        struct_bytes(value[f["name"]], f["type"], f["layout"]) for f in layout["fields"]
    )


def packed(block, params):
    data = bytearray(block["bytes"])
    for member in block["members"]:
        param = params[member["name"]]
        if param.get("layout"):
            whole = struct_bytes(param["value"], param["type"], param["layout"])
            data[member["offset"] : member["offset"] + len(whole)] = whole
            continue
        dtype = (
            "f4"
            if re.match("float|vec|mat", param["type"])
            else "u4"
            if param["type"][0] == "u"
            else "i4"
        )
        columns = int(match[1]) if (match := re.match(r"mat(\d)", param["type"])) else 1
        items = np.array(param["value"], dtype).reshape(
            len(param["value"]) if member["array_stride"] else 1, columns, -1
        )
        for item, column in np.ndindex(items.shape[:2]):
            at = (
                member["offset"]
                + item * (member["array_stride"] or 0)
                + column * (member["matrix_stride"] or 0)
            )
            data[at : at + items[item, column].nbytes] = items[item, column].tobytes()
    return bytes(data)


class Chosen(int):
    """A number that is true even if it is 0, so that `c ? a : b` is `c and chosen | a or b`."""

    def __or__(self, value):
        return Chosen(value)

    def __bool__(self):
        return True


def computed(formula, manifest, counters):
    values = {param["name"]: param["value"] for param in manifest["params"]}
    names = {"findMSB": lambda x: x.bit_length() - 1, "chosen": Chosen()}
    names["clamp"] = lambda x, low, high: min(max(x, low), high)
    for operator, spelling in {"/": "//", "&&": "and", "?": "and chosen |", ":": "or"}.items():
        formula = formula.replace(operator, spelling)
    return int(eval(formula, names, values | counters))


def dispatches(commands, manifest, places, counters):
    """Each with its counters, in order. `places` follows the swaps."""
    for command in commands:
        if "dispatch" in command:
            yield manifest["dispatches"][command["dispatch"]], counters
        elif "repeat" in command:
            for at in range(computed(command["count_formula"], manifest, counters)):
                inner = {**counters, command["counter"]: at}
                yield from dispatches(command["repeat"], manifest, places, inner)
        elif "swap" in command:
            first, second = command["swap"]
            places[first], places[second] = places[second], places[first]
