"""Elaborates the top module under its parameters."""

from collections.abc import Mapping
from types import MappingProxyType
from typing import Any

from pyslang import Bag, Diagnostic, Diags, TimeScale
from pyslang.ast import Compilation, CompilationFlags, CompilationOptions, SymbolKind
from pyslang.syntax import SyntaxTree

from dfe.errors import KernelError
from dfe.kernel.literals import identifier, overrides
from dfe.kernel.verilog.design import ParsedDesign
from dfe.kernel.verilog.diagnostics import place, report

PortConnections = Mapping[str, tuple[str, str]]
"""By interface port: the name of an instance, and its declaration."""

_PARENT = "dfe$parent"
_TABLE_STEPS = 1 << 24
"""Statements that an `initial` block may take to fill a table."""
_LENIENT = (
    CompilationFlags.AllowUseBeforeDeclare
    | CompilationFlags.AllowHierarchicalConst
    | CompilationFlags.RelaxEnumConversions
    | CompilationFlags.RelaxStringConversions
    | CompilationFlags.AllowRecursiveImplicitCall
    | CompilationFlags.AllowBareValParamAssignment
    | CompilationFlags.AllowSelfDeterminedStreamConcat
    | CompilationFlags.AllowMergingAnsiPorts
    | CompilationFlags.AllowUnnamedGenerate
    | CompilationFlags.AllowArrayConcatAssignPattern
)
# slang is stricter than Verilator. Only what no tool could accept is an error here.
_FATAL = {
    Diags.UnknownModule,
    Diags.UnknownInterface,
    Diags.UnknownPackage,
    Diags.UnknownClassOrPackage,
    Diags.UnknownPackageMember,
    Diags.UndeclaredIdentifier,
    Diags.TypoIdentifier,
    Diags.ErrorTask,
    Diags.FatalTask,
    Diags.StaticAssert,
    Diags.MaxInstanceDepthExceeded,
    Diags.MaxGenerateStepsExceeded,
    Diags.GenvarDuplicate,
    Diags.MaxInstanceArrayExceeded,
    Diags.ObjectTooLarge,
    Diags.PackedTypeTooLarge,
    Diags.InfinitelyRecursiveHierarchy,
}


class Elaboration:
    """The top module as an instance with these parameters. slang works out only what is asked of it."""

    def __init__(
        self,
        design: ParsedDesign,
        parameters: Mapping[str, str],
        connected: PortConnections = MappingProxyType({}),
        *,
        is_for_tables: bool = False,
    ) -> None:
        self._design = design
        options = CompilationOptions()
        options.flags = _LENIENT
        options.errorLimit = 0
        if is_for_tables:
            options.maxConstexprSteps = _TABLE_STEPS
        options.defaultTimeScale = TimeScale.fromString("1ns/1ps")
        options.topModules = {_PARENT}
        instance = f"{identifier(design.top.name)} #({overrides(parameters)}) {_PARENT}_top"
        pins = ", ".join(f".{identifier(port)}({name})" for port, (name, _) in connected.items())
        declarations = " ".join(text for _, text in connected.values())
        parent = f"module {_PARENT}; {declarations} {instance} ({pins}); endmodule"
        self._compilation = Compilation(Bag([options]))
        self._compilation.addSyntaxTree(design.tree)
        self._compilation.addSyntaxTree(SyntaxTree.fromText(parent, design.tree.sourceManager))
        root: Any = self._compilation.getRoot()
        self.body = root.topInstances[0].body.find(f"{_PARENT}_top").body

    def check(self) -> None:
        """Raises `KernelError` for what no tool could accept."""
        problems = self._errors()
        for problem in problems:
            if problem.code == Diags.ParamHasNoValue and problem.args[0] == self._design.top.name:
                raise KernelError(
                    f"parameter {problem.args[1]} has no default. Give it with parameters= or --param"
                )
        fatal = (problem for problem in problems if problem.code in _FATAL)
        report(self._design.tree.sourceManager, fatal, self._design.cures)

    def place_of(self, symbol: Any) -> str:
        """Where a symbol is declared, as `file:line`."""
        path, line = place(self._design.tree.sourceManager, symbol.location)
        return f"{path}:{line}"

    def global_names(self) -> frozenset[str]:
        """The names that could clash with another kernel's in one build."""
        units = self._design.units
        scopes: list[Any] = list(self._compilation.getCompilationUnits())
        scopes += [self._compilation.getPackage(unit.name) for unit in units if unit.is_package]
        members = {member.name for scope in scopes for member in scope if member.kind != SymbolKind.Package}
        return frozenset(members.union(unit.name for unit in units) - {""})

    def report_type_of(self, port: Any) -> None:
        """Raises `KernelError`, with the reason why a port's type is unknown."""
        manager = self._design.tree.sourceManager
        here = place(manager, port.location)
        errors = [problem for problem in self._errors() if place(manager, problem.location)[0].is_absolute()]
        report(manager, [problem for problem in errors if place(manager, problem.location) == here] or errors)
        raise KernelError(f"{self.place_of(port)}: cannot work out the type of port {port.name}")

    def _errors(self) -> list[Diagnostic]:
        """Those outside the modules and packages that the top does not need, such as test benches."""
        needed = {_PARENT, *(unit.name for unit in self._design.units)}
        return [
            problem
            for problem in self._compilation.getSemanticDiagnostics()
            if problem.isError() and _owner(problem.symbol) in needed | {""}
        ]


def _owner(symbol: Any) -> str:
    """The name of the outermost module or package around the symbol's source."""
    node, name = symbol.syntax if symbol is not None else None, ""
    while node is not None:
        if (header := getattr(node, "header", None)) is not None and hasattr(header, "moduleKeyword"):
            name = header.name.valueText
        node = node.parent
    return name
