"""A replay of workflows as a picture."""

from pathlib import Path

from dfe.manager.timeline import MAX_NAMED, box
from dfe.traces.workflows.workflow_simulator import WorkflowSimulator


def draw(model: WorkflowSimulator, path: Path) -> None:
    """Draws a replay of workflows, with a row for each device and a colour for each kind of task."""
    from matplotlib import colormaps
    from matplotlib.collections import PolyCollection
    from matplotlib.figure import Figure
    from matplotlib.patches import Patch

    rows = {device.name: row for row, device in enumerate(model.devices)}
    colours = {
        kind: colormaps["tab20"](2 * n % 20 + n // 10 % 2)
        for n, kind in enumerate(dict.fromkeys(model.kinds))
    }
    runs, reloads = (
        [box(rows[r.device], r.start, r.end) for r in some] for some in (model.runs, model.reloads)
    )
    figure = Figure(figsize=(12, 5), layout="constrained")
    axes = figure.add_subplot(xlabel="seconds, modelled")
    fills = [colours[kind] for kind in model.kinds]
    axes.add_collection(PolyCollection(runs, facecolors=fills, edgecolors="white", linewidths=0.3))
    axes.add_collection(PolyCollection(reloads, facecolors="0.25", linewidths=0))
    axes.autoscale()
    axes.set_yticks(list(rows.values()), list(rows))
    axes.set_ylim(len(rows) - 0.5, -0.5)
    named = [Patch(color=colour, label=f" {kind[-40:]}") for kind, colour in colours.items()]
    handles = [*named * (len(named) <= MAX_NAMED), Patch(color="0.25", label=" reload")]
    for text in axes.legend(
        handles=handles, loc="upper left", bbox_to_anchor=(1, 1), frameon=False
    ).get_texts():
        text.set_parse_math(False)
    figure.savefig(path, dpi=130)
