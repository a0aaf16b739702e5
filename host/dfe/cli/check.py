"""`dfe check`: lint a kernel, and look for the faults that one calm run hides."""

import json
from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

from typer import Exit, Option

from dfe.cli import flags
from dfe.errors import BoardError, InputError, unknown_name


def check(
    kernel: flags.KernelName,
    inputs: flags.Inputs = None,
    scalars: flags.Scalars = None,
    parameters: flags.Parameters = None,
    top: flags.Top = None,
    includes: flags.Includes = None,
    defines: flags.Defines = None,
    ports: flags.Ports = None,
    lanes: flags.Lanes = None,
    dtype: flags.Dtypes = None,
    count: flags.Counts = None,
    idle: flags.Idle = None,
    sof: flags.Sof = False,
    seed: Annotated[int, Option(metavar="N", help="The seed of random data, stalls and power-up.")] = 0,
    ignore: Annotated[flags.Many, Option(metavar="RESULT", help="Do not compare this scalar result.")] = None,
    waves: Annotated[
        Path, Option(metavar="DIR", file_okay=False, help="Where the waveforms of findings go.")
    ] = Path("dfe-check"),
    vcd: Annotated[bool, Option("--vcd", help="Write waveforms as VCD, not FST.")] = False,
    as_json: flags.Json = False,
) -> None:
    """Lint a kernel and stress it. Exits with 1 on a finding."""
    from dfe.check import report
    from dfe.check.lint import lint
    from dfe.check.ports import roles, table
    from dfe.check.stimulus import Stimulus
    from dfe.check.suite import examine
    from dfe_emu.errors import EmulatorError

    def show(lines: Iterable[str]) -> None:
        if not as_json:
            print(*lines, sep="\n", flush=True)

    read = flags.read_kernel(kernel, top, parameters, includes, defines, ports)
    results = [port.name for port in read.interface.results]
    for name in ignore or ():
        if name not in results:
            raise InputError(f"--ignore: {unknown_name('scalar result', name, results)}")
    options: Any = {
        "scalars": flags.assignments("--set", scalars, flags.number),
        "lanes": flags.by_stream("--lanes", lanes, int),
        "dtype": flags.by_stream("--dtype", dtype, str),
        "count": flags.by_stream("--count", count, flags.number),
    }
    stimulus = Stimulus.of(read, inputs or (), options | {"idle": idle, "sof": sof, "seed": seed})

    try:
        remarks = lint(read)
    except EmulatorError as error:
        raise BoardError(str(error)) from None
    listed = roles(read.interface)
    show([*report.lint_lines(remarks), "Ports", *table(listed)])
    verdict = examine(stimulus, waves, ".vcd" if vcd else ".fst", ignore or ())
    findings = report.lint_findings(remarks) + verdict.findings
    show([*report.run_lines(verdict), *report.finding_lines(read.name, findings)])
    if as_json:
        summary = {
            "kernel": read.name,
            "passed": not findings,
            "findings": [asdict(finding) for finding in findings],
            "notes": verdict.notes,
            "lint": [asdict(remark) for remark in remarks],
            "ports": [asdict(role.port) | {"role": role.meaning} for role in listed],
            "given": verdict.stimulus.describe(),
            "cycles": verdict.cycles,
            "beats": verdict.beats,
            "runs": verdict.runs,
        }
        print(json.dumps(summary))
    if findings:
        raise Exit(1)
