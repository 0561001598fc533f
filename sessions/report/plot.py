"""The plot of `sessions compare`, as SVG."""

from typing import Any

from sessions.report.page import templates

_COLOURS = ("#5b6574", "#c2410c", "#7448c2", "#1f63d6", "#137547", "#b0237c")


def plot(title: str, rows: list[dict[str, Any]], model: str) -> str:
    """A panel for each limit. The first row, which has none, is in all of them."""
    labels = list(dict.fromkeys(row["label"] for row in rows))
    limits = dict.fromkeys(row["max_tokens"] for row in rows[1:])
    panels = {
        limit: [row for row in rows if row["max_tokens"] in (None, limit)] for limit in limits
    }
    return (
        templates()
        .get_template("plot.svg")
        .render(
            title=title,
            model=model,
            panels=panels,
            colours=dict(zip(labels, _COLOURS, strict=False)),
            most=max(row["largest_request"] for row in rows),
            dearest=max(row["cost"] for row in rows) or 1,
            requests=len(rows[0]["request_tokens"]),
        )
    )
