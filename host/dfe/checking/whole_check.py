"""`dfe.check`: lint, the stress runs, and the comparison with a twin or with expected values."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Unpack

from dfe import notebook
from dfe.checking import report
from dfe.checking.forecast import TimeForecast
from dfe.checking.lint import LintMessage, lint
from dfe.checking.references import WaveFolder, expected_findings, find_twin, twin_findings, twin_run
from dfe.checking.suite import CheckFinding, CheckResult, examine
from dfe.errors import InputError, unknown_name
from dfe.kernel import Kernel
from dfe.kernel.port_roles import roles, table
from dfe.runtime.expectation import checked_tolerance
from dfe.runtime.experiments.stimulus import KernelStimulus
from dfe.runtime.mismatch import WAVES
from dfe.runtime.option_types import documented
from dfe.runtime.options import KernelOptions, RunOptions
from dfe.runtime.preparation import KernelLike, as_kernel, expecting, without_expectation
from dfe.runtime.register_options import register_reads

NOT_FOR_CHECKS = ("stall", "timeout", "wave", "output")
"""The options of a run that a check sets itself."""


@dataclass(frozen=True, repr=False)
class CheckReport:
    """What a check found. It is true if the kernel passed, and prints as `dfe check` does."""

    kernel: Kernel
    findings: Sequence[CheckFinding]
    _lint: Sequence[LintMessage]
    _forecast: TimeForecast
    _runs: CheckResult = field(repr=False)

    @property
    def passed(self) -> bool:
        """Whether there is no finding."""
        return not self.findings

    @property
    def notes(self) -> list[str]:
        """Remarks that are no findings, such as why a pass means little."""
        return list(self._runs.notes)

    @property
    def cycles(self) -> int:
        """Of the run without stalls."""
        return self._runs.cycles

    def __bool__(self) -> bool:
        return self.passed

    def __str__(self) -> str:
        return "\n".join([*_opening(self.kernel, self._lint, self._forecast), *self.closing_lines()])

    def __repr__(self) -> str:
        return "\n".join(report.finding_lines(self.kernel.name, self.findings)).strip()

    def _repr_html_(self) -> str:
        rows = [
            [one.kind, "\n".join([one.text, *one.details]), one.cycle or "", one.cause, one.wave or ""]
            for one in self.findings
        ]
        caption = f"{self.kernel.name}: {'passed' if self.passed else 'failed'}"
        runs = [*self._runs.runs.items(), *(("note", note) for note in self.notes)]
        headings = ["kind", "finding", "cycle", "likely cause", "waveform"]
        return notebook.table(caption, headings, rows) + notebook.table("", ["run", "outcome"], runs)

    def closing_lines(self) -> list[str]:
        """The part of its text that the runs gave."""
        return [*report.run_lines(self._runs), *report.finding_lines(self.kernel.name, self.findings)]

    def as_json(self) -> dict[str, Any]:
        """All of it, as `--json` prints it."""
        return {
            "kernel": self.kernel.name,
            "passed": self.passed,
            "findings": [asdict(finding) for finding in self.findings],
            "notes": self.notes,
            "lint": [asdict(remark) for remark in self._lint],
            "ports": [role.as_json() for role in roles(self.kernel.interface)],
            "given": self._runs.stimulus.describe(),
            "cycles": self.cycles,
            "beats": self._runs.beats,
            "runs": self._runs.runs,
            "prediction": self._forecast.as_json(),
        }


@documented(RunOptions, without=NOT_FOR_CHECKS)
def check(
    kernel: KernelLike,
    /,
    *inputs: object,
    twin: Callable[..., Any] | str | None = None,
    ignore: str | Iterable[str] = (),
    target: str | Iterable[str] = (),
    waves: str | os.PathLike[str] = WAVES,
    vcd: bool = False,
    on_lines: Callable[[list[str]], object] | None = None,
    **options: Unpack[RunOptions],
) -> CheckReport:
    """Looks for the faults that one run hides: in handshakes, timing, reset, power-up and synthesis.

    Args:
        kernel: As for `run`.
        inputs: As for `run`. With none, the kernel gets random data.
        twin: A function that should give the same output, as `twin(*inputs, **scalars)`, or its
            `module:name`.
        ignore: Scalar results that are not to be compared.
        target: The kinds of board to predict the time for.
        waves: The folder for the waveforms of findings.
        vcd: Whether those are VCD, not FST.
        on_lines: Gets the first lines of the report before the runs begin, to show progress.

    Raises:
        InputError: If the kernel, data or options are refused. A fault of the kernel is a finding.
    """
    for name in NOT_FOR_CHECKS:
        if options.get(name) is not None:
            raise InputError(f"a check takes no {name}, since it makes many runs of its own. Leave it out")
    made = as_kernel(kernel, options, has_inputs=bool(inputs))
    own: Any = {name: value for name, value in options.items() if name not in KernelOptions.__annotations__}
    ignored = [ignore] if isinstance(ignore, str) else list(ignore)
    results = [port.name for port in made.interface.results]
    results += map(hex, register_reads("read", options.get("read") or ()))
    for name in ignored:
        if name not in results:
            raise InputError(f"ignore: {unknown_name('scalar result', name, results)}")
    stimulus = KernelStimulus.of(made, inputs, without_expectation(own))
    function = None if twin is None else find_twin(twin)
    if options.get("expect") is not None:
        if stimulus.is_random:
            raise InputError("expect is for one particular run. Give its inputs too")
        stimulus = stimulus.without_picks()
    tolerance = checked_tolerance(options.get("tolerance"))
    expectation = None
    if not function or options.get("expect") is not None:
        expectation = expecting(stimulus.request, own).expectation
    scalars = dict(options.get("scalars") or {})
    if function:
        twin_run(stimulus, function, scalars)  # So that a twin which does not suit is refused at once.
    targets = [target] if isinstance(target, str) else list(target)
    forecast = TimeForecast.of(stimulus, targets, function, is_sized=bool(inputs or options.get("count")))

    remarks = lint(made)
    if on_lines:
        on_lines(list(_opening(made, remarks, forecast)))
    folder = WaveFolder(Path(waves), ".vcd" if vcd else ".fst")
    runs = examine(stimulus, *folder, ignored)
    runs.notes += forecast.notes(runs)
    findings = report.lint_findings(remarks) + runs.findings
    if runs.runs["in a calm run"] != "ok":
        runs.notes += ["its output was not compared, since the calm run failed"] * bool(
            function or expectation
        )
        return CheckReport(made, findings, remarks, forecast, runs)
    compared = {}
    if expectation:
        compared["against the expected values"] = list(
            expected_findings(runs.stimulus.request, expectation, folder)
        )
    if function:
        request, routine = twin_run(runs.stimulus, function, scalars)
        compared["against the twin"] = list(twin_findings(request, routine, tolerance, folder))
    for name, found in compared.items():
        runs.runs[name] = "failed" if found else "ok"
        findings += found
    return CheckReport(made, findings, remarks, forecast, runs)


def _opening(kernel: Kernel, remarks: Sequence[LintMessage], forecast: TimeForecast) -> Iterator[str]:
    yield from (*report.lint_lines(remarks), "Ports", *table(roles(kernel.interface)), *forecast.lines())
