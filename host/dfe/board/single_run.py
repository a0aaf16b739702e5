"""`dfe.run`: one run, on a board that is opened for it."""

from typing import Unpack

from dfe.board.board import Board
from dfe.runtime.option_types import documented
from dfe.runtime.options import RunOptions
from dfe.runtime.preparation import KernelLike
from dfe.runtime.result import Result


@documented(RunOptions)
def run(
    kernel: KernelLike,
    /,
    *inputs: object,
    board: str | Board | None = None,
    target: str | None = None,
    **options: Unpack[RunOptions],
) -> Result:
    """Runs a kernel once, and returns its data, scalar results and cycles.

    Args:
        kernel: A Verilog file, a list of them, a folder, a `.f` list, a library kernel's name or a `Kernel`.
        inputs: An array, a list, bytes or the name of a file, for each input stream.
        board: A `Board`, or an address such as `"emu"` or `"serial:///dev/ttyUSB0"`. By default as for
            `Board`.
        target: The kind of board, if the address does not tell.

    Raises:
        InputError: If the kernel, data or options are refused. Nothing was run.
        RunError: If the kernel hangs, gives output without end, or crashes.
        BoardError: If the board or its tools fail.
    """
    if isinstance(board, Board):
        return board.run(kernel, *inputs, **options)
    with Board(board, target) as opened:
        return opened._run(kernel, inputs, options, is_only=True)
