"""Changes to a design's text, by token. They take effect when the design is printed."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import compress
from typing import Any, NamedTuple

from pyslang import SourceLocation
from pyslang.parsing import Token, TokenKind
from pyslang.syntax import MemberSyntax, SyntaxKind

from dfe.kernel.literals import MARK

Text = Sequence[Any]
"""Strings of Verilog, `Identifier`s, and tokens or syntax nodes of the source to copy."""

_Edit = tuple[int, Text]
"""How many tokens the edited node has, and the text at one of them."""
_SCOPES_OF_ONE = (
    *(SyntaxKind.IfGenerate, SyntaxKind.LoopGenerate, SyntaxKind.ElseClause),
    *(SyntaxKind.StandardCaseItem, SyntaxKind.DefaultCaseItem),
)


class Identifier(NamedTuple):
    """A name in an edit's text, which is marked as the source's own are."""

    name: str


class InstanceVariant(NamedTuple):
    """What one instance of a module needs in place of a statement."""

    facts: Sequence[tuple[Text, str]]
    """Constant expressions with their values here. All instances list the same expressions."""
    text: Text


def tokens_of(*nodes: Any) -> list[Token]:
    """The tokens of these syntax nodes, in order, without empty ones."""
    found: list[Any] = []
    for node in nodes:
        if isinstance(node, Token):
            found.append(node)
        else:
            node.visit(found.append)
    return [one for one in found if isinstance(one, Token) and one.rawText]


class SourceEdits:
    """The edits to one design. Each holds for every instance of its module. Repeating one does nothing."""

    def __init__(self) -> None:
        self._spellings: dict[SourceLocation, str | Identifier] = {}
        self._replacements: dict[SourceLocation, _Edit] = {}
        self._before: dict[SourceLocation, dict[object, _Edit]] = defaultdict(dict)
        self._after: dict[SourceLocation, dict[object, _Edit]] = defaultdict(dict)

    def respell(self, token: Token, spelling: str | Identifier) -> None:
        """Unlike the other edits, this holds in copies too."""
        self._spellings[token.location] = spelling

    def replace(self, node: Any, text: Text) -> None:
        """Edits inside the node, earlier or later, go with it."""
        tokens = tokens_of(node)
        for token in tokens:
            # A line keeps some text, so that it is not taken for one that only the other tool reads.
            own = text if token is tokens[0] else ["/**/"] * (token.rawText == ";")
            if len(tokens) >= _size(self._replacements.get(token.location, (0, ()))):
                self._replacements[token.location] = len(tokens), own

    def wrap(self, node: Any, purpose: object, before: Text, after: Text) -> None:
        """A node is wrapped once for each purpose, the latest outermost."""
        tokens = tokens_of(node)
        key = purpose, tokens[0].location, tokens[-1].location
        self._before[tokens[0].location][key] = len(tokens), before
        self._after[tokens[-1].location][key] = len(tokens), after

    def add_items(self, syntax: Any, purpose: str, before: Text, after: Text) -> None:
        """Puts items of a module around the one that holds this syntax."""
        while not isinstance(syntax, MemberSyntax):
            syntax = syntax.parent
        if syntax.parent.kind in _SCOPES_OF_ONE:
            before, after = ["begin ", *before], [*after, " end"]
        self.wrap(syntax, purpose, before, after)

    def choose(
        self, statement: Any, variants: Sequence[InstanceVariant], *, is_complete: bool = True
    ) -> bool:
        """Replaces a statement by the variant of each instance, if their facts tell them apart.

        Unless the variants are complete, the statement stays for where no facts hold.
        """
        bodies = {self._rendered(variant.text): variant.text for variant in variants}
        if is_complete and len(bodies) == 1:
            self.replace(statement, variants[0].text)
            return True
        columns = zip(*(variant.facts for variant in variants), strict=True)
        telling = [not is_complete or len({value for _, value in column}) > 1 for column in columns]
        branches: dict[str, str] = {}
        for facts, text in variants:
            tests = (f"({self._rendered(left)}) == {value}" for left, value in compress(facts, telling))
            body = self._rendered(text)
            if branches.setdefault(" && ".join(tests), body) != body:
                return False
        chain = "".join(f"if ({test}) {body} else " for test, body in branches.items())
        self.replace(statement, ["begin ", chain, ";" if is_complete else statement, " end"])
        return True

    def text_of(self, token: Token) -> str:
        """What is printed in place of a token, with marks around each identifier."""
        at = token.location
        if at not in self._replacements and at not in self._before and at not in self._after:
            return self._spelled(token)
        replaced, own = self._replacements.get(at, (1, [token]))
        before, after = (
            sorted((one for one in side.get(at, {}).values() if _size(one) >= replaced), key=_size)
            for side in (self._before, self._after)
        )
        text = self._rendered(*(text for _, text in reversed(before)), own, *(text for _, text in after))
        # The source needs no space beside `;` or `)`. A word that is put there must not run into the next.
        starts_word = text[:1].isalpha() or text.startswith(MARK)
        ends_word = text[-1:].isalnum() or text.endswith(MARK)
        return " " * (starts_word and not token.trivia) + text + " " * ends_word

    def _rendered(self, *texts: Text) -> str:
        return "".join(self._copied(piece) for text in texts for piece in text)

    def _copied(self, piece: Any) -> str:
        if isinstance(piece, str):
            return piece
        if isinstance(piece, Identifier):
            return f"{MARK}{piece.name}{MARK}"
        return "".join(" " * bool(token.trivia) + self._spelled(token) for token in tokens_of(piece))

    def _spelled(self, token: Token) -> str:
        if self._spellings and token.location in self._spellings:
            return self._copied(self._spellings[token.location])
        return f"{MARK}{token.valueText}{MARK}" if token.kind == TokenKind.Identifier else token.rawText


def _size(edit: _Edit) -> int:
    return edit[0]
