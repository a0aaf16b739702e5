"""Works out the outputs of a converted design that has only continuous assignments."""

import re
from collections.abc import Mapping
from typing import Any

from pyslang import Bag, SVInt
from pyslang.ast import Compilation, CompilationFlags, CompilationOptions, SymbolKind
from pyslang.syntax import SyntaxTree

from dfe.kernel.vhdl.repairs import NAME

_DECLARATION = re.compile(rf"\b(?:input|output|wire|reg) +(\[\d+:0\] )?({NAME})")
_ASSIGNMENT = re.compile(rf"^  assign ({NAME}) = (.*?);", re.MULTILINE)


def constant_signals(verilog: str, inputs: Mapping[str, int]) -> dict[str, int]:
    """The value of each signal of one module that these inputs decide. An unknown bit counts as 0."""
    sizes = {name: size for size, name in _DECLARATION.findall(verilog)}
    values = [*((name, str(value)) for name, value in inputs.items()), *_ASSIGNMENT.findall(verilog)]
    lines = [f"localparam {sizes.get(name) or '[0:0]'} {name} = {value};" for name, value in values]
    lines += re.findall(r"(?m)^  localparam .*", verilog)
    options = CompilationOptions()
    options.flags = CompilationFlags.AllowUseBeforeDeclare
    compilation = Compilation(Bag([options]))
    compilation.addSyntaxTree(SyntaxTree.fromText("\n".join(["module constants;", *lines, "endmodule"])))
    root: Any = compilation.getRoot()
    found = {}
    for symbol in root.topInstances[0].body:
        if symbol.kind == SymbolKind.Parameter and isinstance(value := symbol.value.value, SVInt):
            value.flattenUnknowns()
            found[symbol.name] = int(value)
    return found
