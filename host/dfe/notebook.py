"""HTML for Jupyter: the small tables and plots as which results, kernels and jobs are shown."""

import base64
import io
from collections.abc import Iterable, Mapping, Sequence
from html import escape
from typing import Any

MAX_PLOTTED = 2000
"""Of the values of each line."""
_MAX_LINES = 8


def table(caption: str, headings: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """A table of text and numbers. Jupyter is told not to read dollars in it as mathematics."""

    def cell(tag: str, value: object) -> str:
        is_number = isinstance(value, int | float) and not isinstance(value, bool)
        text = (f"{value:,}" if isinstance(value, int) else f"{value:.4g}") if is_number else str(value)
        style = "text-align:right" if is_number else "text-align:left;white-space:pre-wrap"
        return f'<{tag} style="{style}">{escape(text)}</{tag}>'

    head = "".join(cell("th", heading) for heading in headings)
    body = "".join("<tr>" + "".join(cell("td", value) for value in row) + "</tr>" for row in rows)
    return (
        f'<div class="tex2jax_ignore mathjax_ignore"><b>{escape(caption)}</b>'
        + (f"<table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>" if body else "")
        + "</div>"
    )


def plot(arrays: Mapping[str, Any]) -> str:
    """The first values of those arrays, or of their fields, that hold real numbers. Empty if none does."""
    lines = {}
    for name, array in arrays.items():
        for field in array.dtype.names or [None]:
            values = (array[field] if field else array).flat[:MAX_PLOTTED]
            if values.dtype.kind in "iuf" and len(values) > 1:
                lines[f"{name}.{field}" if field else name] = values
    if not lines:
        return ""
    from matplotlib.figure import Figure

    figure, picture = Figure(figsize=(6, 2), layout="constrained"), io.BytesIO()
    axes, shown = figure.subplots(), list(lines)[:_MAX_LINES]
    drawn = [axes.plot(lines[name], linewidth=1)[0] for name in shown]
    for text in axes.legend(drawn, shown, fontsize=8, loc="upper right").get_texts():
        text.set_parse_math(False)
    is_cut = any(array.size > MAX_PLOTTED for array in arrays.values())
    axes.set_xlabel(f"element, of the first {MAX_PLOTTED:,}" if is_cut else "element")
    figure.savefig(picture, format="png")
    content = base64.b64encode(picture.getvalue()).decode()
    return f'<img alt="a plot of the output" src="data:image/png;base64,{content}">'
