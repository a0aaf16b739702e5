"""Arithmetic shifts that Verilator gets wrong."""

from collections import defaultdict
from typing import Any

from pyslang import SourceLocation, SVInt
from pyslang.ast import BinaryOperator, EvalContext, ExpressionKind

from dfe.errors import KernelError
from dfe.kernel.verilog import walk
from dfe.kernel.verilog.diagnostics import as_typed, place
from dfe.kernel.verilog.edits import SourceEdits

_WORD_BITS = 32


def bound_shifts(body: Any, edits: SourceEdits) -> None:
    """Cuts the constant in `x >>> N`. Verilator may drop the sign if that is beyond the word of `x`."""
    instances: dict[SourceLocation, list[Any]] = defaultdict(list)
    for shift in walk.find(body, ExpressionKind.BinaryOp):
        if shift.op == BinaryOperator.ArithmeticShiftRight and shift.type.isSigned:
            instances[shift.right.sourceRange.start].append(shift)
    for at, shifts in instances.items():
        uses = {(_constant(shift.right, body), shift.type.bitWidth) for shift in shifts}
        for amount, width in sorted((n, w) for n, w in uses if n is not None and n >= max(w, _WORD_BITS)):
            syntax = walk.bare(shifts[0].right).syntax
            if syntax is None or any(other in (amount, None) and w != width for other, w in uses):
                path, line = place(body.parentScope.compilation.sourceManager, at)
                raise KernelError(
                    f"{as_typed(path)}:{line}: the emulator cannot shift {width} signed bits by {amount} "
                    f"here. Shift by at most {width - 1}"
                )
            edits.wrap(syntax, ("shift", amount), ["((", syntax, f") == {amount} ? {width - 1} : ("], ["))"])


def _constant(expression: Any, body: Any) -> int | None:
    value = expression.eval(EvalContext(body)).value
    return int(value) if isinstance(value, SVInt) and not value.hasUnknown else None
