"""`dfe check`: lint a kernel, and look for the faults that one calm run hides."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import click

from dfe.cli import flags
from dfe.errors import InputError, unknown_name
from dfe.runtime.options import RunOptions

if TYPE_CHECKING:
    from dfe.kernel import Kernel


@click.command()
@flags.kernel
@flags.inputs
@flags.options(RunOptions, without=["stall", "timeout", "wave", "output"])
@click.option("--ignore", metavar="RESULT", multiple=True, help="Do not compare this scalar result.")
@click.option(
    "--waves",
    metavar="DIR",
    type=click.Path(file_okay=False, path_type=Path),
    default="dfe-check",
    show_default=True,
    help="Where the waveforms of findings go.",
)
@click.option("--vcd", is_flag=True, help="Write waveforms as VCD, not FST.")
@click.option("--target", "targets", metavar="TARGET", multiple=True, help="Predict the time on this target.")
@click.option(
    "--twin",
    metavar="MODULE:FUNCTION",
    callback=flags.look_here_too,
    help="Predict this CPU twin too, and compare it with the kernel on INPUT.",
)
@flags.as_json
def check(
    kernel: "Kernel",
    inputs: Sequence[Path],
    ignore: Sequence[str],
    waves: Path,
    vcd: bool,
    targets: Sequence[str],
    twin: str | None,
    as_json: bool,
    **options: Any,
) -> int:
    """Lint a kernel and stress it. Exits with 1 on a finding."""
    from dfe.check import report
    from dfe.check.forecast import TimeForecast
    from dfe.check.lint import lint
    from dfe.check.ports import roles, table
    from dfe.check.suite import examine
    from dfe.check.twin import find_twin, twin_findings
    from dfe.runtime.experiments.stimulus import KernelStimulus
    from dfe.runtime.register_options import register_reads

    def show(lines: Iterable[str]) -> None:
        if not as_json:
            print(*lines, sep="\n", flush=True)

    results = [port.name for port in kernel.interface.results]
    results += map(hex, register_reads("read", options.get("read") or ()))
    for name in ignore:
        if name not in results:
            raise InputError(f"--ignore: {unknown_name('scalar result', name, results)}")
    stimulus = KernelStimulus.of(kernel, inputs, cast(RunOptions, options))
    function, is_sized = find_twin(twin) if twin else None, bool(inputs or options.get("count"))
    forecast = TimeForecast.of(stimulus, targets, function, is_sized=is_sized)

    remarks = lint(kernel)
    listed = roles(kernel.interface)
    show([*report.lint_lines(remarks), "Ports", *table(listed), *forecast.lines()])
    verdict = examine(stimulus, waves, ".vcd" if vcd else ".fst", ignore)
    verdict.notes += forecast.notes(verdict)
    findings = report.lint_findings(remarks) + verdict.findings
    if function and is_sized and not verdict.findings:
        findings += twin_findings(kernel, inputs, options, function)
    elif function:
        verdict.notes.append("the twin was not compared: that takes INPUT or --count, and a sound kernel")
    show([*report.run_lines(verdict), *report.finding_lines(kernel.name, findings)])
    if as_json:
        summary = {
            "kernel": kernel.name,
            "passed": not findings,
            "findings": [asdict(finding) for finding in findings],
            "notes": verdict.notes,
            "lint": [asdict(remark) for remark in remarks],
            "ports": [role.as_json() for role in listed],
            "given": verdict.stimulus.describe(),
            "cycles": verdict.cycles,
            "beats": verdict.beats,
            "runs": verdict.runs,
            "prediction": forecast.as_json(),
        }
        print(json.dumps(summary))
    return 1 if findings else 0
