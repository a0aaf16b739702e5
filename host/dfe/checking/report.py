"""The sections of a check's report, as lines of text."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from dfe.checking.lint import LintMessage
from dfe.checking.suite import CheckFinding, CheckResult
from dfe.kernel.verilog.diagnostics import as_typed

_WARNINGS_SHOWN = 10


def lint_findings(warnings: Sequence[LintMessage]) -> list[CheckFinding]:
    """The lint messages that are hazards, as findings."""
    return [
        CheckFinding("lint", _warning_text(warning), warning.hazard) for warning in warnings if warning.hazard
    ]


def lint_lines(warnings: Sequence[LintMessage]) -> Iterator[str]:
    """The report's section on lint."""
    notes = sorted((r for r in warnings if not r.hazard), key=lambda warning: warning.code != "ERROR")
    hazards = len(warnings) - len(notes)
    yield f"Lint: {_counted(hazards, 'finding')}, {_counted(len(notes), 'note')}"
    if notes and notes[0].code == "ERROR":
        yield "  Verilator could not lint these files to the end, so hazards may have been missed"
    yield from (f"  {_warning_text(note)}" for note in notes[:_WARNINGS_SHOWN])
    if rest := Counter(note.code for note in notes[_WARNINGS_SHOWN:]):
        yield f"  and {', '.join(f'{count} {code}' for code, count in rest.most_common())} (--json lists all)"


def run_lines(verdict: CheckResult) -> Iterator[str]:
    """The report's section on the runs that were made."""
    yield "Given"
    yield from (f"  {line}" for line in verdict.stimulus.describe())
    yield "Runs"
    gave = "".join(f", {_counted(beats, 'beat')} from {name}" for name, beats in verdict.beats.items())
    for index, (name, outcome) in enumerate(verdict.runs.items()):
        yield f"  {outcome:<8}{name}" + ("" if index else f": {_counted(verdict.cycles, 'cycle')}{gave}")
    if "skipped" in verdict.runs.values():
        yield "  note: a run is skipped when the kernel stops the simulation before it begins"
    yield from (f"  note: {note}" for note in verdict.notes)


def finding_lines(kernel: str, findings: Sequence[CheckFinding]) -> Iterator[str]:
    """The report's section on the faults that were found."""
    for finding in findings:
        yield ""
        yield f"{finding.kind}: {finding.text}"
        if finding.runs:
            first, *others = finding.runs
            at = "" if finding.cycle is None else f"at cycle {finding.cycle:,}, "
            yield f"  {at}{first}" + (f" (and {_counted(len(others), 'other run')})" if others else "")
        yield from (f"  {line}" for line in finding.details)
        yield f"  likely cause: {finding.cause}"
        if finding.wave:
            counter = "cycle" if finding.kind == "netlist" else "slot0.cycle"
            yield f"  waveform: {finding.wave}" + f" (see {counter})" * (finding.cycle is not None)
    yield ""
    yield f"{kernel}: {_counted(len(findings), 'finding') if findings else 'passed'}"


def _warning_text(warning: LintMessage) -> str:
    return f"{as_typed(Path(warning.file))}:{warning.line}: {warning.message} [{warning.code}]"


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
