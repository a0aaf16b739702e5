"""The part of a check's report that comes from the source alone: the predicted times, and the device."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from dfe.checking.suite import CheckResult
from dfe.graph.predict.kernel_features import kernel_features
from dfe.graph.predict.prediction import TimePrediction, pacing_beats, predict
from dfe.graph.predict.trained_model import Features, shipped
from dfe.graph.predict.twin_features import twin_features
from dfe.image import Target, find_target
from dfe.runtime.experiments.stimulus import KernelStimulus
from dfe.runtime.request import RunRequest

TARGETS = ("ulx3s-85f", "colorlight-i9-eth", "acorn")
"""One for each kind of link."""
BEATS = 1_000_000
"""Where the user gave no data."""
_BEATS_TO_TELL = 256
"""In a shorter run, latency passes for a low rate."""
_NEAR = 1.5


@dataclass(frozen=True)
class TimeForecast:
    """A kernel's predicted times on each target and on a CPU."""

    features: Features
    beats: int
    by_target: Sequence[tuple[Target, TimePrediction]]
    """With the image loaded."""

    @classmethod
    def of(
        cls,
        stimulus: KernelStimulus,
        targets: Sequence[str],
        twin: Callable[..., object] | None,
        *,
        is_sized: bool,
    ) -> "TimeForecast":
        """`is_sized` says that the user chose the data or the count."""
        request, kernel = stimulus.request, stimulus.request.kernel
        is_sized = is_sized and bool(request.sources or request.counts)
        beats = _beats(request) if is_sized else BEATS
        sent_bytes = sum(one.beats * one.stream.beat_bytes for one in request.sources) if is_sized else None
        features, settings = kernel_features(kernel), dict[str, object](request.scalars)
        if request.library and not twin:
            twin = request.library.twin
            settings = {name: kernel.spec.parameter_values.get(name) for name in kernel.spec.parameters}
        work = (
            twin_features(twin, [s.beat_bytes for s in kernel.interface.inputs], settings) if twin else None
        )
        found = map(find_target, targets or TARGETS)
        return cls(
            features,
            beats,
            [(t, predict(features, work, beats, t, is_loaded=True, sent_bytes=sent_bytes)) for t in found],
        )

    def lines(self) -> Iterator[str]:
        """Its section of the report."""
        first = self.by_target[0][1]
        yield f"Predicted from the source, for {self.beats:,} beats and a loaded image"
        cpu = "no CPU twin" if first.cpu_s is None else f"the CPU twin takes {_time(first.cpu_s)}"
        yield f"  cycles a beat: {first.rates.cycles_per_beat:,.1f}; {cpu}"
        for target, one in self.by_target:
            limit = "link" if one.board.link_s > one.board.kernel_s else "kernel"
            choice = "" if one.cpu_s is None else f": use the {'CPU' if one.device == 'cpu' else 'board'}"
            yield f"  {target.name:<19}{_time(one.board.total_s):>9}, bound by the {limit}{choice}"

    def notes(self, verdict: CheckResult) -> Iterator[str]:
        """The source does not show all: the rate may depend on the data, or on an unusual state machine."""
        beats = _beats(verdict.stimulus.request)
        if beats < _BEATS_TO_TELL or verdict.findings:
            return
        measured, predicted = verdict.cycles / beats, self.by_target[0][1].rates.cycles_per_beat
        if not 1 / _NEAR < measured / predicted < _NEAR:
            yield f"the calm run took {measured:,.1f} cycles a beat, not the predicted {predicted:,.1f}"

    def as_json(self) -> dict[str, Any]:
        """The forecast as `--json` has it."""
        first = self.by_target[0][1]
        return {
            "beats": self.beats,
            "cycles_per_beat": first.rates.cycles_per_beat,
            "cpu_s": first.cpu_s,
            "spread": {"cycles": shipped().cycles_spread, "cpu": shipped().cpu_spread},
            "targets": {
                target.name: {
                    "kernel_s": one.board.kernel_s,
                    "link_s": one.board.link_s,
                    "reload_s": target.reload_s,
                    "loaded_s": one.board.total_s,
                    "device": one.device,
                }
                for target, one in self.by_target
            },
            "features": self.features,
        }


def _beats(request: RunRequest) -> int:
    inputs = [(source.beats, source.stream.name in request.whole) for source in request.sources]
    return round(pacing_beats(inputs)) if inputs else next(iter(request.counts.values()), 0)


def _time(seconds: float) -> str:
    """Two figures are all that a prediction is good for."""
    rounded = float(f"{seconds:.2g}")
    return f"{rounded:,g} s" if rounded >= 1 else f"{rounded * 1000:g} ms"
