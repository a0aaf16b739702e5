"""What a kernel's source says about the state that one run can leave to the next."""

import functools
import json
import tempfile
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from types import MappingProxyType
from typing import Any

from pyslang.ast import (
    BinaryOperator,
    ExpressionKind,
    ProceduralBlockKind,
    StatementKind,
    SymbolKind,
    VariableLifetime,
    VisitAction,
)

from dfe.errors import KernelError
from dfe.kernel.kernel import Kernel
from dfe.kernel.spec import KernelCode
from dfe.kernel.verilog import walk
from dfe.kernel.verilog.design import read_design
from dfe.kernel.verilog.elaborate import Elaboration
from dfe.kernel.verilog.filelist import SourceListing
from dfe.kernel.verilog.screening import try_in_sandbox
from dfe.kernel.verilog.sensitivity import signal_path
from dfe_emu import cache

_SUMS = (BinaryOperator.Add, BinaryOperator.Subtract)
_MAX_NAME_CHARACTERS = 80


@dataclass(frozen=True)
class StateSurvey:
    """What a kernel's source says about its registers."""

    counters: list[str]
    """Registers that are read, and only ever added to, so that nothing clears them."""
    uninitialised: str | None
    """The kernel's text in which what its logic writes can start at random. None if that is so already."""


def without_initial_values(kernel: Kernel) -> Kernel:
    """A kernel whose registers and RAMs have no initial values, and can start at random. ROMs keep theirs."""
    return Kernel(
        replace(kernel.spec, digest=f"uninitialised {kernel.digest}", code=_UninitialisedCode(kernel))
    )


@dataclass(frozen=True)
class _UninitialisedCode(KernelCode):
    """Another kernel's text for the emulator, without initial values."""

    original: Kernel

    def verilog(self, rename: Mapping[str, str] = MappingProxyType({})) -> str:
        return _survey(self.original, rename).uninitialised or self.original.spec.code.verilog(rename)

    def digest(self, *, is_for_synthesis: bool) -> str:
        return cache.digest(ascii(self.verilog()), "uninitialised", self.original.digest)


@functools.lru_cache(8)
def survey(kernel: Kernel) -> StateSurvey:
    """Surveys a kernel's registers. One that has a sandbox is parsed only in that."""
    return _survey(kernel, {})


def _survey(kernel: Kernel, rename: Mapping[str, str]) -> StateSurvey:
    with tempfile.TemporaryDirectory() as folder:
        source, answer = Path(folder, "kernel.sv"), Path(folder, "survey.json")
        source.write_text(kernel.spec.code.verilog(rename), encoding="utf-8", errors="backslashreplace")
        top = rename.get(kernel.spec.top, kernel.spec.top)
        work = functools.partial(_write_survey, source, top, dict(kernel.spec.parameters), answer)
        if kernel.spec.sandbox:
            try_in_sandbox(kernel.name, work, kernel.spec.sandbox, source.parent)
        else:
            work()
        if answer.is_symlink() or not answer.is_file():
            raise KernelError(f"the registers of {kernel.name} could not be found")
        return StateSurvey(*json.loads(answer.read_bytes()))


def _write_survey(source: Path, top: str, parameters: Mapping[str, str], answer: Path) -> None:
    design = read_design(SourceListing(files=[source], top=top), ())
    elaboration = Elaboration(design, parameters)
    writes = _VariableWrites(elaboration.body)
    content = bytearray(next(iter(design.snapshot.texts.values())).encode())
    edits = sorted(set(writes.initialisations()), reverse=True)
    for start, stop, replacement in edits:
        content[start:stop] = replacement
    answer.write_text(json.dumps([writes.counters(), content.decode() if edits else None]))


class _VariableWrites:
    """The variables that a design's logic writes, and the places that give them their first values."""

    def __init__(self, body: Any) -> None:
        self._body = body
        self._registers: dict[str, Any] = {}
        """By path."""
        self._overwritten: set[str] = set()
        self._own_uses = Counter[str]()
        """How often each is named in the statements that add to it."""
        self._initial: list[Any] = []
        self._ports: list[Any] = []
        body.visit(
            lookup_table={
                SymbolKind.ProceduralBlock: self._note_block,
                SymbolKind.Subroutine: self._note_subroutine,
                SymbolKind.Port: self._ports.append,
            }
        )

    def counters(self) -> list[str]:
        uses = _uses(self._body) - self._own_uses
        uses -= sum(map(_uses, self._initial), Counter[str]())
        uses.update(port.internalSymbol.hierarchicalPath for port in self._written_ports())
        return [
            symbol.name[:_MAX_NAME_CHARACTERS]
            for path, symbol in self._registers.items()
            if path not in self._overwritten and uses[path]
        ]

    def initialisations(self) -> Iterator[tuple[int, int, bytes]]:
        """The bytes of the source that hold each, and what to put there in order to do without it."""
        for symbol in [*self._registers.values(), *self._written_ports()]:
            initializer = getattr(symbol.syntax, "initializer", None)
            if symbol.kind == SymbolKind.Variable and (random := _random_initializer(symbol.type)):
                end = _span(symbol.syntax)[1]
                yield (*(_span(initializer) if initializer else (end, end)), random)
            elif initializer is not None:
                yield (*_span(initializer), b" ")
        for statement in self._initial:
            if any(self._has(symbol) for symbol, _ in _written(statement.expr)):
                yield (*_span(statement.syntax), b";")

    def _written_ports(self) -> list[Any]:
        return [p for p in self._ports if p.internalSymbol is not None and self._has(p.internalSymbol)]

    def _has(self, symbol: Any) -> bool:
        return symbol.hierarchicalPath in self._registers

    def _note_block(self, block: Any) -> VisitAction:
        if block.procedureKind == ProceduralBlockKind.Initial:
            block.body.visit(lookup_table={StatementKind.ExpressionStatement: self._initial.append})
        elif block.procedureKind != ProceduralBlockKind.Final:
            block.body.visit(lookup_table={StatementKind.ExpressionStatement: self._note_write})
        return VisitAction.Skip

    def _note_subroutine(self, subroutine: Any) -> VisitAction:
        """Its own variables are not state, unless they have an initial value."""
        note = functools.partial(self._note_write, but=f"{subroutine.hierarchicalPath}.")
        subroutine.body.visit(lookup_table={StatementKind.ExpressionStatement: note})
        return VisitAction.Skip

    def _note_write(self, statement: Any, but: str | tuple[()] = ()) -> None:
        for symbol, is_step in _written(statement.expr):
            path = symbol.hierarchicalPath
            is_static = symbol.kind == SymbolKind.Variable and symbol.lifetime == VariableLifetime.Static
            if is_static and not (path.startswith(but) and symbol.initializer is None):
                self._registers[path] = symbol
                if is_step:
                    self._own_uses[path] += _uses(statement)[path]
                else:
                    self._overwritten.add(path)


def _random_initializer(kind: Any) -> bytes:
    """For a type with two states, which Verilator would start at 0 whatever the seed."""
    if kind.isFourState:
        return b""
    depth: int = 0
    while kind.isUnpackedArray:
        kind, depth = kind.arrayElementType, depth + 1
    if not (kind.isIntegral or kind.isFloating or kind.isUnpackedStruct):
        return b""
    depth += bool(kind.isUnpackedStruct)
    value = b"{%b}" % b", ".join([b"$urandom"] * (kind.bitWidth // 32 + 1))
    return b" = " + b"'{default: " * depth + value + b"}" * depth


def _uses(node: Any) -> Counter[str]:
    """How often each variable is named, by its path."""
    paths: list[str] = []
    node.visit(
        lookup_table=dict.fromkeys(walk.NAMES, lambda name: paths.append(name.symbol.hierarchicalPath))
    )
    return Counter(paths)


def _written(expression: Any) -> Iterator[tuple[Any, bool]]:
    """The variables that a statement writes, and whether it only adds to each."""
    if expression.kind == ExpressionKind.Assignment:
        is_step = expression.op in _SUMS or _is_term(signal_path(expression.left), expression.right)
        yield from ((symbol, is_step) for symbol in walk.written(expression.left))
    elif expression.kind == ExpressionKind.UnaryOp and expression.op in walk.STEPS:
        yield from ((symbol, True) for symbol in walk.written(expression.operand))
    elif expression.kind == ExpressionKind.Call:
        # An output argument, such as the memory of a `$readmemh`, is an assignment.
        for argument in expression.arguments:
            if argument.kind == ExpressionKind.Assignment:
                yield from ((symbol, False) for symbol in walk.written(argument.left))


def _is_term(path: str | None, total: Any, *, is_inner: bool = False) -> bool:
    """Whether an expression is that signal, plus or minus something."""
    while total.kind == ExpressionKind.Conversion:
        total = total.operand
    if total.kind == ExpressionKind.BinaryOp and total.op in _SUMS:
        terms = [total.left, total.right] if total.op == BinaryOperator.Add else [total.left]
        return any(_is_term(path, term, is_inner=True) for term in terms)
    return is_inner and path is not None and signal_path(total) == path


def _span(syntax: Any) -> tuple[int, int]:
    return syntax.sourceRange.start.offset, syntax.sourceRange.end.offset
