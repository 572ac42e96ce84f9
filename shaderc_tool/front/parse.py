"""Tokens to Lark's parse tree, reporting as many syntax errors as can be told apart."""

from __future__ import annotations

import sys
from collections import deque
from collections.abc import Iterator
from functools import cache
from itertools import islice
from typing import Any, NamedTuple

import lark
from lark.lexer import Lexer

from shaderc_tool import resources
from shaderc_tool.diagnostics.errors import MAX_ERRORS, CompileError, Diagnostic, suggestion
from shaderc_tool.diagnostics.source import SourceFile, Span
from shaderc_tool.front import lexer
from shaderc_tool.front.syntax_hints import hint_for

MAX_DEPTH = 2_500  # of the tree; each term of a sum is a level
_FRAMES_PER_LEVEL = 12

# From the loosest to the tightest. The grammar has rules of its own for `,` and `?:`.
_LEVELS = (",", "?", "||", "^^", "&&", "|", "^", "&", "== !=", "< > <= >=", "<< >>", "+ -", "* / %")
PRECEDENCE = {text: level for level, texts in enumerate(_LEVELS) for text in texts.split()}

_CONTEXTUAL = {"param", "tune", "temp", "kernel", "repeat", "buffer", "texture", "workgroup"}
_CONTEXTUAL |= {"layout", "uniform", "readonly", "writeonly", "restrict"}
_CONTEXTUAL |= {"import", "as", "let", "external", "wrap"}
# These stand where a type may, so a struct of the same name wins.
_YIELD_TO_STRUCTS = {"import", "let", "external"}
# The terminal of a token that the grammar does not spell out, by its kind.
_OPEN_ENDED = {lexer.IDENTIFIER: "IDENT", lexer.NUMBER: "NUMBER", None: ""}


class Tree(NamedTuple):
    """A grammar rule's name, and its words and trees; None stands for an absent option."""

    data: str
    children: list[Any]


class Word(str):
    """A token in the tree. Lark asks only for its `type`, and its own class is slow to make."""

    __slots__ = ("span", "type")
    span: Span
    type: str  # the grammar's terminal; empty for what is not part of GLSL


class _Builders:
    """Lark calls a method in place of `Tree` for the rule of the same name."""

    def operations(self, children: list[Any]) -> Any:
        """Groups the flat list `a + b * c` into `binary` trees."""
        stack = children[:1]  # operands, and between them operators of rising precedence

        def group(lowest: int) -> None:
            while len(stack) > 1 and PRECEDENCE[stack[-2]] >= lowest:
                stack[-3:] = [Tree("binary", stack[-3:])]

        for operator, operand in zip(children[1::2], children[2::2], strict=True):
            group(PRECEDENCE[operator])
            stack += [operator, operand]
        group(0)
        return stack[0]


class _FedByHand(Lexer):
    """Lark wants a lexer, but the preprocessor has made the tokens already."""

    def __init__(self, _configuration: object) -> None:
        pass

    def lex(self, *_: Any) -> Any:
        return iter(())


@cache
def _grammar() -> tuple[lark.Lark, dict[str, str]]:
    folder = resources.cache_folder()
    # Lark itself checks that the cached tables are for this grammar and version.
    path = folder and str(folder / f"kernel-{sys.implementation.cache_tag}.lark-cache")
    text = (resources.GRAMMARS / "kernel.lark").read_text(encoding="utf-8")
    grammar = lark.Lark(
        text,
        parser="lalr",
        lexer=_FedByHand,
        tree_class=Tree,
        transformer=_Builders(),
        cache=path or False,
    )
    return grammar, {terminal.pattern.value: terminal.name for terminal in grammar.terminals}


def allow_deep_recursion() -> None:
    """Every stage recurses over a tree, whose depth MAX_DEPTH limits."""
    sys.setrecursionlimit(max(sys.getrecursionlimit(), MAX_DEPTH * _FRAMES_PER_LEVEL))


def parse(tokens: list[lexer.Token], file: SourceFile) -> Tree:
    allow_deep_recursion()
    tree = _Parser(tokens, file).run()
    level, depth = [tree], 0
    while deeper := [c for node in level for c in node.children if isinstance(c, Tree)]:
        level, depth = deeper, depth + 1
        if depth > MAX_DEPTH:
            raise too_deep(first_span(level[0]))
    return tree


def too_deep(span: Span | None) -> CompileError:
    message = f"this is nested deeper than the limit of {MAX_DEPTH:,} levels"
    return CompileError(message, span, "split it into several statements")


def words_in(tree: Any) -> Iterator[Word]:
    pending = [tree]
    while pending:
        if isinstance(item := pending.pop(), Word):
            yield item
        elif isinstance(item, Tree):
            pending += reversed(item.children)


def first_span(tree: Tree | None) -> Span | None:
    return next((word.span for word in words_in(tree)), None)


def _word(terminal: str, text: str, span: Span) -> Word:
    word = Word(text)
    word.type, word.span = terminal, span
    return word


class _Parser:
    def __init__(self, tokens: list[lexer.Token], file: SourceFile) -> None:
        grammar, self.terminals = _grammar()
        self.lalr: Any = grammar.parse_interactive("")
        self.state: Any = self.lalr.parser_state
        self.pending = deque(tokens)
        self.previous = _word(";", ";", Span(file, 0, 0))
        self.statement: list[Word] = []  # what has been read of it
        self.errors: list[Diagnostic] = []
        self.struct_names: set[str] = set()  # those among _YIELD_TO_STRUCTS

    def run(self) -> Tree:
        pending, stack = self.pending, self.state.state_stack
        chained = 0  # operators in the current expression
        while pending and len(self.errors) < MAX_ERRORS:
            token = pending[0]
            word = Word(text := token.value)
            word.type, word.span = self.terminals.get(text) or _OPEN_ENDED[token.kind], token.span
            if text in _CONTEXTUAL and not self._is_keyword_here(word):
                word.type = "IDENT"
            elif text[0] == '"' and lexer.is_closed_string(text):
                word.type = "STRING"
            if self.previous in {";", "{", "}"}:
                self.statement = []
            # This refuses early what the finished tree would be refused for.
            chained = 0 if text in {";", ",", "{"} else chained + (text in PRECEDENCE)
            if chained > 8 * MAX_DEPTH or len(stack) > 4 * MAX_DEPTH:
                raise too_deep(word.span)
            try:
                self.state.feed_token(word)
            except lark.UnexpectedToken:
                self._recover(word)
            else:
                self.previous = word
                self.statement.append(word)
                pending.popleft()
        try:
            tree: Tree = self.lalr.feed_eof()
        except lark.UnexpectedToken:
            if not self.errors:
                message = f"expected {self._expected()} before the end of the file"
                self.errors.append(Diagnostic(message, self.previous.span.just_after()))
        CompileError.raise_for(self.errors)
        return tree

    def _is_keyword_here(self, word: Word) -> bool:
        if self.previous == "struct" and word in _YIELD_TO_STRUCTS:
            self.struct_names.add(word)
        return word.type in self.lalr.choices() and word not in self.struct_names

    def _accepts(self, *texts: str) -> bool:
        """Tries the tokens on a copy, as LALR's lookahead sets promise too much."""
        trial = self.lalr.copy(deepcopy_values=False)
        trial.parser_state.parse_conf = _without_callbacks(trial.parser_state)
        try:
            for text in texts:
                trial.feed_token(lark.Token(self.terminals.get(text, text), text))
        except lark.UnexpectedToken:
            return False
        return True

    def _expected(self) -> str:
        if self._accepts("return") and self._accepts("}"):
            return "a statement or '}'"
        for token, name in (("NUMBER", "an expression"), ("param", "a declaration")):
            if self._accepts(token):
                return name
        closers = [f"'{text}'" for text in (";", ")", "]", "$", ":", "}") if self._accepts(text)]
        others = [f"'{text}'" for text in self.terminals if self._accepts(text)]
        if not closers and self._accepts("IDENT"):
            return "a name"
        return " or ".join(closers or others[:3])

    def _recover(self, word: Word) -> None:
        on_new_line = word.span.line > self.previous.span.line
        if on_new_line and word.type and self._accepts(";", word.type):
            self.errors.append(Diagnostic("expected ';'", self.previous.span.just_after()))
            self.lalr.feed_token(lark.Token("SEMICOLON", ";"))
            self.statement = []
            return
        self.errors.append(self._describe(word))
        self._skip_statement()
        self.previous = _word(";", ";", word.span)

    def _describe(self, word: Word) -> Diagnostic:
        if not word.type and word.startswith('"'):
            return Diagnostic("this string is never closed", word.span, 'end it with " on its line')
        if not word.type:
            fix = "save the file as UTF-8" if word in ("\0", "\ufffd") else None
            return Diagnostic(f"{str(word)!r} is not part of GLSL", word.span, fix)
        fix = None
        if self._accepts("$") and not self._accepts("NUMBER"):
            fix = "close the access with '$'"
        elif self.previous == "$" and self._accepts("NUMBER"):
            fix = "the '$' before it opens an access: is a value missing, or is it one too many?"
        else:
            following = [token.value for token in islice(self.pending, 1, 3)]
            statement = [*self.statement, word]
            fix = hint_for(statement, following, is_top=self._is_at_the_top())
            if not fix and statement[0].type == "IDENT" and len(statement[0]) > 3:
                keywords = ("param", "kernel", "inout", "repeat", "return", "const")
                fix = suggestion(statement[0], keywords)
        return Diagnostic(f"expected {self._expected()}, found '{word}'", word.span, fix)

    def _skip_statement(self) -> None:
        """Drops what was read of the faulty statement or declaration, and the rest of it."""
        state = self.state
        braces = 0
        while len(state.state_stack) > 1 and not self._at_boundary():
            state.state_stack.pop()
            braces += state.value_stack.pop() == "{"
        inside_block = self._accepts("}")
        while self.pending:
            token = self.pending[0]
            if token.value == "}" and not braces and inside_block:
                return
            self.pending.popleft()
            braces = max(0, braces + (token.value == "{") - (token.value == "}"))
            following = self.pending[0] if self.pending else token
            # A `;` in mid-line may be in a `for`.
            ends = token.value == "}" or (token.value == ";" and following.line != token.line)
            if ends and not braces and following.value != "else":
                return

    def _is_at_the_top(self) -> bool:
        """Whether each open brace is that of a `repeat`."""
        words = [each.type for each in self.state.value_stack if isinstance(each, Word)]
        return words.count("LBRACE") <= words.count("REPEAT")

    def _at_boundary(self) -> bool:
        choices = self.lalr.choices()
        return "KERNEL" in choices or ("RETURN" in choices and "RBRACE" in choices)


def _without_callbacks(state: Any) -> Any:
    """Tree builders extend their children in place, which a trial must not do."""
    configuration = state.parse_conf
    return type(configuration)(configuration.parse_table, {}, configuration.start)
