"""The work that a CPU twin does for each beat, counted from its source. The twin is never called."""

import ast
import builtins
import contextlib
import functools
import inspect
import operator
import textwrap
from collections import ChainMap
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from types import FunctionType, ModuleType
from typing import Any

import numpy as np

from dfe.ast_lock import PARSING
from dfe.graph.predict.trained_model import TWIN_FEATURES
from dfe.graph.predict.twin_values import (
    ArrayValue,
    KnownValue,
    OpaqueValue,
    SizeValue,
    Value,
    compiled_call,
    joined,
    length,
    vector_work,
)

_FOLDED: dict[type[ast.AST], Callable[[Any, Any], Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.LShift: lambda a, b: a << min(b, 64),
    ast.RShift: operator.rshift,
    ast.Pow: lambda a, b: a ** min(b, 64),
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}
_WHILE_TRIPS = 8
_DEEPEST_CALL = 6


def twin_features(
    twin: Callable[..., object],
    element_bytes: Sequence[int],
    settings: Mapping[str, object] | None = None,
    lanes: int = 1,
) -> dict[str, float]:
    """A twin's features, which `TWIN_FEATURES` lists.

    A branch that cannot be decided counts half, and a `while` loop eight times.

    Args:
        twin: Called as `twin(*inputs, **settings)`. Without inputs, its keyword `count` is the beats.
        element_bytes: The size of an element of each input.
        settings: Scalars and parameters. They settle the lengths of loops.
        lanes: Elements in a beat.
    """
    keywords: dict[str, Value] = {name: KnownValue(value) for name, value in (settings or {}).items()}
    if not element_bytes:
        keywords["count"] = SizeValue(1)
    work = dict.fromkeys(TWIN_FEATURES, 0.0)
    _OperationCounter(work, {}).call(twin, [ArrayValue(lanes, size) for size in element_bytes], keywords)
    return work


@dataclass
class _OperationCounter:
    """Walks one function's body, and adds to `work`."""

    work: dict[str, float]
    outer: Mapping[str, object]
    names: dict[str, Value] = field(default_factory=dict)
    times: float = 1.0
    """How often the present line runs: for each beat if `is_per_beat`, else in all."""
    is_per_beat: bool = False
    callers: tuple[object, ...] = ()
    returned: list[Value] = field(default_factory=list)

    def call(self, function: object, given: list[Value], keywords: dict[str, Value]) -> Value:
        if isinstance(function, functools.partial):
            fixed = {name: KnownValue(value) for name, value in function.keywords.items()}
            return self.call(function.func, [*map(KnownValue, function.args), *given], fixed | keywords)
        module = getattr(function, "__module__", None) or ""
        is_numpy = isinstance(function, np.ufunc) or module.partition(".")[0] in ("numpy", "scipy")
        is_open = not is_numpy and function not in self.callers and len(self.callers) < _DEEPEST_CALL
        if is_open and isinstance(function, FunctionType) and (tree := _tree(function)):
            return self._enter(function, tree, given, keywords)
        name = getattr(function, "__name__", "")
        return self._compiled(name, [*given, *keywords.values()], is_numpy=is_numpy)

    def _enter(
        self,
        function: FunctionType,
        tree: ast.FunctionDef | ast.Lambda,
        given: list[Value],
        keywords: dict[str, Value],
    ) -> Value:
        listed = inspect.signature(function, follow_wrapped=False).parameters.values()
        names: dict[str, Value] = {p.name: KnownValue(p.default) for p in listed if p.default is not p.empty}
        names |= dict(zip((p.name for p in listed), given, strict=False)) | keywords
        outer = ChainMap(_closure(function), function.__globals__, vars(builtins))
        inner = replace(self, outer=outer, names=names, callers=(*self.callers, function), returned=[])
        inner._block([ast.Return(tree.body)] if isinstance(tree, ast.Lambda) else tree.body)
        return inner.returned[0] if len(inner.returned) == 1 else joined(inner.returned)

    def _compiled(self, name: str, given: Sequence[Value], *, is_numpy: bool) -> Value:
        result, work = compiled_call(name, given, is_numpy=is_numpy)
        return self._spend(result, work)

    def _spend(self, result: Value, work: Mapping[str, float]) -> Value:
        if self.is_per_beat:
            self.work["python_steps"] += self.times
        elif work:
            for name, amount in {"calls": 1, **work}.items():
                self.work[name] += amount * self.times
        if isinstance(result, ArrayValue):
            self.work["widest_bytes"] = max(self.work["widest_bytes"], result.scale * result.element_bytes)
        return result

    def _block(self, statements: Sequence[ast.stmt]) -> None:
        for node in statements:
            match node:
                case ast.Assign(targets, value):
                    self._bind(targets, self._value(value))
                case ast.AnnAssign(target, _, value) if value:
                    self._bind([target], self._value(value))
                case ast.AugAssign(target, op, value):
                    self._bind([target], self._operate(op, self._value(target), self._value(value)))
                case ast.Expr(value):
                    self._value(value)
                case ast.Return(value):
                    self.returned.append(self._value(value) if value else OpaqueValue())
                    self.times = 0.0
                case ast.If():
                    self._branch(node)
                case ast.For(target, source, body):
                    with self._loop(target, source):
                        self._block(body)
                case ast.While(test, body):
                    with self._repeated(_WHILE_TRIPS):
                        self._block([ast.Expr(test), *body])
                case ast.With(body=body) | ast.Try(body=body):
                    self._block(body)
            if not self.times:
                return

    def _branch(self, node: ast.If) -> None:
        """A side that raises is never taken, and of two that may be, each is taken half the time."""
        test = self._value(node.test)
        sides = [side for side in (node.body, node.orelse) if not (side and isinstance(side[-1], ast.Raise))]
        if isinstance(test, KnownValue) and isinstance(test.value, int):
            sides = [node.body if test.value else node.orelse]
        readers = [replace(self, names=dict(self.names), times=self.times / len(sides)) for _ in sides]
        for reader, side in zip(readers, sides, strict=True):
            reader._block(side)
        self.times = sum(reader.times for reader in readers)
        going = [reader.names for reader in readers if reader.times]
        for name in {name for names in going for name in names}:
            first, *others = (names[name] for names in going if name in names)
            self.names[name] = first if all(other is first for other in others) else joined([first, *others])

    @contextlib.contextmanager
    def _repeated(self, trips: float, *, is_per_beat: bool = False) -> Iterator[None]:
        before = self.times, self.is_per_beat
        self.times, self.is_per_beat = self.times * trips, self.is_per_beat or is_per_beat
        yield
        self.times, self.is_per_beat = before

    def _loop(self, target: ast.expr, source: ast.expr) -> contextlib.AbstractContextManager[None]:
        """A loop over rows, or over a range in strides, does in pieces what one pass over the whole would."""
        items = self._value(source)
        is_strided = isinstance(source, ast.Call) and len(source.args) == 3 and isinstance(items, SizeValue)
        if is_strided or (isinstance(items, ArrayValue) and items.has_rows):
            self._bind([target], _item(items))
            return self._repeated(1)
        self._bind([target], OpaqueValue())
        if isinstance(items, ArrayValue | SizeValue):
            return self._repeated(items.scale, is_per_beat=True)
        return self._repeated(length(items))

    def _bind(self, targets: Sequence[ast.expr], value: Value) -> None:
        for target in targets:
            if isinstance(target, ast.Name):
                self.names[target.id] = value
            elif isinstance(target, ast.Tuple | ast.List):
                self._bind(target.elts, _item(value))

    def _value(self, node: ast.expr) -> Value:
        match node:
            case ast.Constant(value):
                return KnownValue(value)
            case ast.Name(name):
                return self.names.get(name) or (
                    KnownValue(self.outer[name]) if name in self.outer else OpaqueValue()
                )
            case ast.BinOp(left, op, right):
                return self._operate(op, self._value(left), self._value(right))
            case ast.Compare(left, [ast.Is() | ast.IsNot() as test], [ast.Constant(None)]):
                if not isinstance(subject := self._value(left), OpaqueValue):
                    is_none = isinstance(subject, KnownValue) and subject.value is None
                    return KnownValue(is_none == isinstance(test, ast.Is))
                return OpaqueValue()
            case ast.Call(ast.Name("isinstance"), [tested, kinds]):
                return (
                    KnownValue("ndarray" in ast.unparse(kinds))
                    if isinstance(self._value(tested), ArrayValue)
                    else OpaqueValue()
                )
            case ast.Compare(left, [test], [right]) if type(test) in _FOLDED:
                return self._operate(test, self._value(left), self._value(right))
            case ast.UnaryOp(ast.USub() | ast.Invert(), operand):
                return self._operate(ast.Sub(), KnownValue(0), self._value(operand))
            case ast.Attribute(owner, name):
                return _attribute(self._value(owner), name)
            case ast.Subscript(owner, index):
                return self._index(self._value(owner), index)
            case ast.Call():
                return self._call(node)
            case ast.ListComp(item, loops) | ast.GeneratorExp(item, loops):
                with contextlib.ExitStack() as stack:
                    for loop in loops:
                        stack.enter_context(self._loop(loop.target, loop.iter))
                    return self._spend(joined([self._value(item)]), {})
            case ast.IfExp(test, first, second):
                self._value(test)
                with self._repeated(0.5):
                    return joined([self._value(first), self._value(second)])
        inner = [self._value(child) for child in ast.iter_child_nodes(node) if isinstance(child, ast.expr)]
        whole = joined(inner)
        if not isinstance(node, ast.List | ast.Tuple) or isinstance(whole, SizeValue):
            return whole
        return replace(whole, has_rows=True) if isinstance(whole, ArrayValue) else OpaqueValue(len(inner))

    def _operate(self, op: ast.AST, left: Value, right: Value) -> Value:
        match left, right:
            case KnownValue(int(a)), KnownValue(int(b)) if type(op) in _FOLDED and not self.is_per_beat:
                with contextlib.suppress(ArithmeticError, ValueError):
                    return KnownValue(_FOLDED[type(op)](a, b))
            case (SizeValue(scale), KnownValue(int(n))) | (KnownValue(int(n)), SizeValue(scale)) if (
                isinstance(op, ast.Mult)
            ):
                return SizeValue(scale * abs(n))
            case SizeValue(scale), KnownValue(int(n)) if isinstance(op, ast.FloorDiv) and n > 0:
                return SizeValue(scale / n)
        result = joined([left, right])
        if not isinstance(result, ArrayValue):
            return self._spend(result, {})
        is_serial = isinstance(op, ast.Mod) or (
            isinstance(op, ast.FloorDiv) and isinstance(right, ArrayValue)
        )
        return self._spend(result, {"serial_elements": result.scale} if is_serial else vector_work(result))

    def _index(self, owner: Value, index: ast.expr) -> Value:
        if isinstance(picks := self._value(index), ArrayValue):
            return self._spend(picks, {"serial_elements": picks.scale})
        is_slice = any(isinstance(part, ast.Slice) for part in ast.walk(index))
        return self._spend(joined([owner]) if is_slice or isinstance(owner, SizeValue) else OpaqueValue(), {})

    def _call(self, node: ast.Call) -> Value:
        given = [self._value(argument) for argument in node.args]
        keywords = {word.arg or "": self._value(word.value) for word in node.keywords}
        if isinstance(node.func, ast.Attribute):
            owner = self._value(node.func.value)
            function = _attribute(owner, node.func.attr)
            if not isinstance(function, KnownValue):
                is_numpy = isinstance(owner, ArrayValue) or (
                    isinstance(owner, KnownValue) and isinstance(owner.value, np.ufunc | np.ndarray)
                )
                return self._compiled(node.func.attr, [owner, *given, *keywords.values()], is_numpy=is_numpy)
        else:
            function = self._value(node.func)
        if not isinstance(function, KnownValue):
            return self._compiled("", given, is_numpy=False)
        bounds = [
            value.value for value in given if isinstance(value, KnownValue) and isinstance(value.value, int)
        ]
        if function.value is range and len(bounds) == len(given):
            with contextlib.suppress(TypeError, ValueError, OverflowError):
                return OpaqueValue(len(range(*bounds)))
        return self.call(function.value, given, keywords)


def _item(value: Value) -> Value:
    return replace(value, has_rows=False) if isinstance(value, ArrayValue) else joined([value])


def _attribute(owner: Value, name: str) -> Value:
    if isinstance(owner, KnownValue) and isinstance(owner.value, ModuleType) and hasattr(owner.value, name):
        return KnownValue(getattr(owner.value, name))
    if isinstance(owner, ArrayValue) and name in ("size", "shape"):
        return SizeValue(owner.scale)
    return owner if isinstance(owner, ArrayValue) and name in ("T", "real", "imag", "flat") else OpaqueValue()


def _closure(function: FunctionType) -> dict[str, object]:
    values = {}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with contextlib.suppress(ValueError):  # not yet assigned
            values[name] = cell.cell_contents
    return values


def _tree(function: FunctionType) -> ast.FunctionDef | ast.Lambda | None:
    try:
        with PARSING:
            tree = ast.parse(textwrap.dedent(inspect.getsource(function.__code__)))
    except (OSError, SyntaxError):
        return None
    kind = ast.Lambda if function.__code__.co_name == "<lambda>" else ast.FunctionDef
    found = [node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef | ast.Lambda)]
    return next((node for node in found if isinstance(node, kind)), None)
