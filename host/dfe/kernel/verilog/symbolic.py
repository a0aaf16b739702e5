"""One clock cycle of a design whose data is unknown. Signals go by their hierarchical names.

A value has the bits that are known, and a term: two values with the same term are equal, whatever the data.
"""

from collections.abc import Hashable, Iterable, Mapping
from typing import Any, NamedTuple

from pyslang import ast
from pyslang.ast import BinaryOperator, UnaryOperator

from dfe.kernel.verilog import walk
from dfe.kernel.verilog.assignments import Guard, SignalAssignment, signal
from dfe.kernel.verilog.ternary import TernaryEvaluator, merged

_AND_OR = {BinaryOperator.LogicalAnd: "0", BinaryOperator.LogicalOr: "1"}
_BITWISE = {BinaryOperator.BinaryAnd: "0", BinaryOperator.BinaryOr: "1"}
_OF_EQUALS = {
    BinaryOperator.GreaterThan: "0",
    BinaryOperator.LessThan: "0",
    BinaryOperator.GreaterThanEqual: "1",
    BinaryOperator.LessThanEqual: "1",
}

Place = tuple[int, int]
"""The `block` and `order` of an assignment, from which a signal is read."""
OUTSIDE = (-1, 0)


class Value(NamedTuple):
    """What is known of a signal or an expression."""

    bits: str
    """A 0, 1 or x for each, from the highest. An unpacked array has one x."""
    term: tuple[Hashable, ...] = ()
    """Empty if all bits are known. Otherwise a whole value, then the partial or doubtful writes to it."""


class UndecidedError(Exception):
    """The cycle goes one of two ways, by the condition whose term is the argument."""


class SymbolicCycle:
    """The signals of one cycle, each worked out when it is first read.

    `given` has the registers and some inputs, and the other inputs keep one unknown value. A condition that
    would lose what is known of a `steering` signal raises `UndecidedError`, unless it is in `decisions`.
    """

    def __init__(
        self,
        evaluator: TernaryEvaluator,
        steering: set[str],
        given: Mapping[str, Value],
        decisions: Mapping[Hashable, bool],
    ) -> None:
        self._evaluator, self._steering = evaluator, steering
        equalities = (evaluator.equalities.get(term) for term, holds in decisions.items() if holds)
        decided = {(term, len(bits)): Value(bits) for term, bits in filter(None, equalities)}
        self._given = {name: decided.get((one.term, len(one.bits)), one) for name, one in given.items()}
        self.decisions = decisions
        self._folded: dict[tuple[str, int], Value | None] = {}
        self._guards: dict[tuple[int, int], Value] = {}

    def read(self, name: str, place: Place = OUTSIDE) -> Value:
        """Within an `always` block, that is the value after the blocking assignments so far."""
        self._evaluator.spend(1)
        if self._evaluator.is_table(name):
            return self._opaque(name)
        writers = self._evaluator.writers(name)
        if place[0] > 0 and (own := self._evaluator.blocking(name, place[0])):
            if any(one.is_in_loop for one in own) and own[-1].order >= place[1]:
                return self._opaque(name)  # A loop may come round to this place again.
            if count := sum(one.order < place[1] for one in writers):
                return self._fold(name, count)
        value = self._before(name) if name in self._given or not writers else self._fold(name, len(writers))
        return self._boolean(value) if self._evaluator.width(name) == 1 else value

    def after(self, register: str) -> Value:
        """Its value in the next cycle."""
        return self._fold(register, len(self._evaluator.writers(register)))

    def is_high(self, name: str) -> bool:
        return self._boolean(self.read(name), must=True).bits == "1"

    def _before(self, name: str) -> Value:
        return self._given.get(name) or self._unknown(name, name)

    def _unknown(self, name: str, key: Hashable) -> Value:
        return Value("x" * (self._evaluator.width(name) or 1), (self._evaluator.number(("signal", key)),))

    def _opaque(self, name: str) -> Value:
        """An unknown value that changes with any register or input that may affect it."""
        self._evaluator.spend(len(origins := self._evaluator.origins(name)))
        return self._unknown(name, (name, *(self._given.get(one) for one in origins)))

    def _fold(self, name: str, count: int) -> Value:
        """A signal after its first assignments."""
        if (name, count) not in self._folded:
            self._folded[name, count] = None  # Ends a combinational loop.
            value = self._before(name)
            for one in self._evaluator.writers(name)[:count]:
                value = self._assign(one, value)
            self._folded[name, count] = value
        return self._folded[name, count] or self._opaque(name)

    def _assign(self, one: SignalAssignment, old: Value) -> Value:
        evaluator, place, doubts = self._evaluator, (one.block, one.order), []
        evaluator.spend(1)
        for guard in one.guards:
            if (key := (id(guard[0]), id(guard[1]))) not in self._guards:
                self._guards[key] = self._holds(guard)
            if (holds := self._guards[key]).bits == "0":
                return old
            doubts += [(guard, holds)] * (holds.bits == "x")
        evaluator.spend(6)
        steers = one.target in self._steering and not one.is_in_loop
        width, spans = evaluator.width(one.target), evaluator.spans(one)
        if spans is None:
            new = Value("x" * len(old.bits), self._term_of(one.node or one.value, place, one.target))
        elif spans:
            new = self._value(one.value, place)
            bits = old.bits
            for low, source, length in spans:
                part = new.bits.rjust(source + length, "x")[-source - length :][:length]
                bits = bits[: width - low - length] + part + bits[width - low :]
            new = Value(bits, (new,))
        else:
            new = self._copied(one.value, width, place, steers=steers, must=not doubts)
        if steers and doubts and new != old and (width == 1 or "x" not in new.bits):
            self._holds(doubts[0][0], must=True)
        if spans == [] and not doubts and not one.is_in_loop:
            return new
        bits = merged(old.bits, new.bits) if doubts or one.is_in_loop else new.bits
        if "x" not in bits or (new == old and spans == []):
            return old if "x" in bits else Value(bits)
        # The same write again changes nothing.
        reads_old = one.is_step or getattr(one.node, "isCompound", False)
        write = evaluator.number((id(one), new, *(holds for _, holds in doubts), reads_old and old))
        base = old.term if old.term and old.term[0] != "not" else (evaluator.number(old),)
        return Value(bits, (*(earlier for earlier in base if earlier != write), write))

    def _copied(self, value: Any, width: int, place: Place, *, steers: bool, must: bool) -> Value:
        """What a whole signal is given, through choices and copies."""
        inner = value if isinstance(value, str) else walk.bare(value)
        if isinstance(inner, ast.ConditionalExpression):
            test = inner.conditions[0].expr
            choice = self._truth(test, place)
            if choice.bits != "x":
                side = inner.left if choice.bits == "1" else inner.right
                return self._copied(side, width, place, steers=steers, must=must)
            left, right = (
                self._copied(one, width, place, steers=steers, must=False)
                for one in (inner.left, inner.right)
            )
            if left == right:
                return left
            if steers and (width == 1 or not left.term or not right.term):
                self._truth(test, place, must=True)
            return Value(merged(left.bits, right.bits), (self._evaluator.number((choice, left, right)),))
        if width == 1 == self._evaluator.width(inner):
            return self._truth(inner, place, must=steers and must)
        whole = self._value(inner if self._evaluator.width(inner) == width else value, place)
        if len(whole.bits) == width:
            return whole
        bits = whole.bits.rjust(width, "x")[-width:]
        return Value(bits, (self._evaluator.number((width, whole)),) * ("x" in bits))

    def _value(self, value: Any, place: Place) -> Value:
        if isinstance(value, str) or (value.kind in walk.NAMES and signal(value)):
            return self.read(signal(value) or "", place)
        read = tuple(self.read(name, place) for name in self._evaluator.reads(value))
        bits = self._evaluator.bits(value, tuple(one.bits for one in read))
        return Value(bits, (self._evaluator.number((id(value), read)),) if "x" in bits else ())

    def _term_of(self, node: Any, place: Place, target: str) -> tuple[Hashable, ...]:
        """Of all that an assignment reads, with the indices on its left."""
        names = set(self._evaluator.reads(node))
        if isinstance(node, ast.AssignmentExpression) and target not in self._evaluator.reads(node.right):
            names.discard(target)
        return tuple(self.read(name, place) for name in sorted(names))

    def _holds(self, guard: Guard, *, must: bool = False) -> Value:
        test, wanted = guard
        place = self._evaluator.places[id(test)]
        if isinstance(wanted, bool):
            truth = self._truth(test, place, must=must)
            return truth if wanted else _inverse(truth)

        def any_matches(labels: Iterable[Any]) -> Value:
            found = Value("0")
            for label in labels:
                found = self._either(found, self._equals(test, label, place, must=must, is_label=True), "1")
                if found.bits == "1":
                    break
            return found

        own = Value("1") if wanted.labels is None else any_matches(wanted.labels)
        return own if own.bits == "0" else self._either(own, _inverse(any_matches(wanted.earlier)), "0")

    def _truth(self, value: Any, place: Place, *, must: bool = False) -> Value:
        """Whether it is not 0. The spellings of one condition share a term."""
        value = value if isinstance(value, str) else walk.bare(value)
        self._evaluator.spend(4)
        op: Any = getattr(value, "op", None)
        is_bit = self._evaluator.width(value) == 1
        if op == UnaryOperator.LogicalNot or (op == UnaryOperator.BitwiseNot and is_bit):
            return _inverse(self._truth(value.operand, place, must=must))
        if op in (UnaryOperator.BitwiseOr, UnaryOperator.BitwiseNor):
            truth = self._truth(value.operand, place, must=must)
            return truth if op == UnaryOperator.BitwiseOr else _inverse(truth)
        if decider := _AND_OR.get(op) or (is_bit and _BITWISE.get(op)):
            truth = self._either(self._truth(value.left, place), self._truth(value.right, place), decider)
            for side in (value.left, value.right) if must and truth.bits == "x" else ():
                self._truth(side, place, must=True)
            return truth
        if op in (BinaryOperator.Equality, BinaryOperator.Inequality):
            truth = self._equals(value.left, value.right, place, must=must)
            return truth if op == BinaryOperator.Equality else _inverse(truth)
        whole = self._value(value, place)
        if op in _OF_EQUALS and whole.term:
            if (
                op == BinaryOperator.GreaterThan
                and not value.left.type.isSigned
                and _is_zero(self._value(value.right, place))
            ):
                return self._truth(value.left, place, must=must)
            if self._equals(value.left, value.right, place, must=must).bits == "1":
                return Value(_OF_EQUALS[op])
        return self._boolean(whole, must=must)

    def _equals(self, left: Any, right: Any, place: Place, *, must: bool, is_label: bool = False) -> Value:
        self._evaluator.spend(4)
        one, other = self._value(left, place), self._value(right, place)
        pairs = list(zip(one.bits, other.bits, strict=False))
        if is_label and self._evaluator.is_literal(right):
            pairs = [pair for pair in pairs if pair[1] != "x"]  # As in `casez`.
        if ("0", "1") in pairs or ("1", "0") in pairs:
            return Value("0")
        if not any("x" in pair for pair in pairs):
            return Value("1")
        if _is_zero(other) or _is_zero(one):
            return _inverse(self._truth(left if _is_zero(other) else right, place, must=must))
        sides = [self._value(walk.bare(side), place) for side in (left, right)]
        key = frozenset(side.term or side.bits.lstrip("0") for side in sides)
        term = (self._evaluator.number(key),)
        for side, value, wanted in ((left, sides[0], other), (right, sides[1], one)):
            if not wanted.term and _is_whole(side, len(value.bits)):
                self._evaluator.equalities[term] = value.term, wanted.bits[-len(value.bits) :]
        return self._boolean(Value("x", term), must=must)

    def _either(self, left: Value, right: Value, decider: str) -> Value:
        """An AND, if that is 0, or else an OR."""
        if decider in (left.bits, right.bits):
            return Value(decider)
        if left.term and right.term:
            return self._boolean(Value("x", (self._evaluator.number((decider, left, right)),)))
        return left if left.term else right

    def _boolean(self, value: Value, *, must: bool = False) -> Value:
        if "1" in value.bits or "x" not in value.bits:
            return Value("1" if "1" in value.bits else "0")
        if value.term[0] == "not":
            return _inverse(self._boolean(_inverse(value), must=must))
        term = value.term if len(value.bits) == 1 else (self._evaluator.number(("any", value.term)),)
        if term in self.decisions:
            return Value("1" if self.decisions[term] else "0")
        if must:
            raise UndecidedError(term)
        return Value("x", term)


def _is_whole(expression: Any, width: int) -> bool:
    """Whether its conversions keep all of that many bits."""
    while isinstance(expression, ast.ConversionExpression):
        if expression.type.bitWidth < width:
            return False
        expression = expression.operand
    return True


def _is_zero(value: Value) -> bool:
    return not value.bits.strip("0")


def _inverse(truth: Value) -> Value:
    if not truth.term:
        return Value("1" if truth.bits == "0" else "0")
    return Value("x", truth.term[1:] if truth.term[0] == "not" else ("not", *truth.term))
