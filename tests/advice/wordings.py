"""Finds every help line in the source, by following what is given as a `fix` back to its text."""

import ast
import re
from pathlib import Path

import shaderc_tool

PACKAGE = Path(shaderc_tool.__file__).parent
HOLE = "{}"  # stands for what an f-string fills in
# Calls whose signature does not name the position of the fix. Any other error has it third.
POSITIONS = {"demand": -1, "UnsupportedError": 1, "ValueError": 1, "error_class": 2}


def name_of(node):
    return getattr(node, "id", None) or getattr(node, "attr", "")


class Source:
    def __init__(self):
        self.trees = {path: ast.parse(path.read_text()) for path in sorted(PACKAGE.rglob("*.py"))}
        self.positions, self.functions = dict(POSITIONS), {}
        for tree in self.trees.values():
            for node in ast.walk(tree):
                names = []
                if isinstance(node, ast.FunctionDef):
                    names = [each.arg for each in node.args.args if each.arg != "self"]
                    self.functions.setdefault(node.name, []).append((node, tree))
                elif isinstance(node, ast.ClassDef):
                    fields = [each for each in node.body if isinstance(each, ast.AnnAssign)]
                    names = [name_of(each.target) for each in fields]
                if "fix" in names:
                    self.positions[node.name] = names.index("fix")

    def fixes_in(self, node):
        """The expressions that this node gives as a fix."""
        if isinstance(node, ast.Call):
            name = name_of(node.func)
            yield from (each.value for each in node.keywords if each.arg == "fix")
            at = self.positions.get(name, 2 if name.endswith("Error") else len(node.args))
            if node.args and at < len(node.args):
                yield node.args[at]
        elif isinstance(node, ast.Name) and node.id == "fix":
            yield node
        elif isinstance(node, ast.Constant) and isinstance(node.value, str):
            yield from map(ast.Constant, re.findall(r"  help: (.+)", node.value))

    def texts(self, node, scopes, seen=(), part=None):
        """`part` is the position of the text, where it comes in a tuple."""
        if node in seen:
            return
        following = []
        match node:
            case ast.Constant(str(text)):
                yield text
            case ast.JoinedStr(values):
                yield "".join(v.value if isinstance(v, ast.Constant) else HOLE for v in values)
            case ast.Tuple(items) if part is not None:
                yield from self.texts(items[part], scopes, (*seen, node))
            case ast.IfExp(_, left, right) | ast.BinOp(left, _, right):
                following = [left, right]
            case ast.BoolOp(_, values) | ast.Dict(_, values):
                following = values
            case ast.Subscript(table) | ast.Call(ast.Attribute(table, "get" | "format")):
                following = [table]
            case ast.Name(name) if found := assignments(name, scopes):
                for value, at in found:
                    yield from self.texts(value, scopes, (*seen, node), part if at is None else at)
            case ast.Name(name) | ast.Attribute(_, name) if name.isupper():  # another module's
                for tree in self.trees.values():
                    for value, _ in assignments(name, [tree]):
                        yield from self.texts(value, (tree,), (*seen, node), part)
            case ast.Call(ast.Attribute(_, "sub"), [_, replacement, _]):
                following = [replacement]
            case ast.Call(called, arguments):
                following = arguments[2:] if name_of(called) == "suggestion" else []
                found = self.functions.get(name_of(called), [])
                for function, tree in [each for each in found if each[1] in scopes] or found:
                    for each in ast.walk(function):
                        if isinstance(each, ast.Return):
                            yield from self.texts(each.value, (function, tree), (*seen, node))
        for each in following:
            yield from self.texts(each, scopes, (*seen, node), part)


def assignments(name, scopes):
    """Each value that the innermost scope gives the name, with its position in a tuple."""
    for scope in scopes:
        found = []
        for node in scope.body if isinstance(scope, ast.Module) else ast.walk(scope):
            if isinstance(node, ast.Assign | ast.AugAssign | ast.AnnAssign | ast.NamedExpr):
                target = node.targets[0] if isinstance(node, ast.Assign) else node.target
                names = [name_of(each) for each in getattr(target, "elts", [])]
                if name in names or name_of(target) == name:
                    found.append((node.value, names.index(name) if names else None))
        if found:
            return found
    return []


def help_lines():
    """Each wording, with a file that has it."""
    source, found = Source(), {}
    for path, tree in source.trees.items():
        functions = [node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef)]
        owners = {node: function for function in functions for node in ast.walk(function)}
        for node in ast.walk(tree):
            scopes = (owners[node], tree) if node in owners else (tree,)
            for fix in source.fixes_in(node):
                found |= dict.fromkeys(source.texts(fix, scopes), path.relative_to(PACKAGE))
    return {text: path for text, path in found.items() if text.replace(HOLE, "").strip()}


def is_worded(wording, help_line):
    """A help line may be put together from several wordings."""
    return re.search(".+".join(map(re.escape, wording.split(HOLE))), help_line) is not None
