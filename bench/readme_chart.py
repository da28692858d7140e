#!/usr/bin/env python3
"""Draws the README's chart from the tables of docs/performance.md. It measures nothing."""

import json
import re
from pathlib import Path

DOCS = Path(__file__).resolve().parent.parent / "docs"
CHART = DOCS / "speed-summary.png"
COLOURS = {"hipkiln": "#d9541e", "PyTorch Inductor": "#3b6ea5", "PyTorch eager": "#b4b9c0"}
OPS = {"copy": "copies", "move": "moves", "reduce": "reductions", "log": "logs"}
OPS |= {"batch_norm": "batch norm", "prelu": "PReLU"}

# For each group of bars, a figure for each of COLOURS.
Panel = dict[str, list[float]]


def table_under(heading: str) -> list[dict[str, str]]:
    """The rows of the first table after the heading, by their columns' names."""
    section = (DOCS / "performance.md").read_text().split(f"# {heading}\n")[1]
    table = re.findall(r"(?:^\|.*\n)+", section, re.MULTILINE)[0]
    names, _, *rows = ([cell.strip() for cell in line.split("|")[1:-1]] for line in table.splitlines())
    return [dict(zip(names, row, strict=True)) for row in rows]


def figures() -> tuple[Panel, Panel]:
    """The models' times, and the ops' shares."""
    times = {
        row["model"].split(",")[0]: [*map(float, row["memory-bound ms"].split(",")), float(row["eager's"])]
        for row in table_under("Whole models")
    }
    cases = {row["case"]: row for row in table_under("speed.json, on the H200")}
    shares = {
        label: [float(cases[f"**{op}**"][peer]) for peer in ("hipkiln", "compile", "eager")]
        for op, label in OPS.items()
    }
    return times, shares


def main() -> None:
    from matplotlib.figure import Figure  # Not at the top: the tests read the figures without it.

    panels = figures()
    titles = (
        "Memory-bound work of a training step, in ms\n(lower is better)",
        "Large ops, as a share of the memory's speed\n(higher is better)",
    )
    figure = Figure(figsize=(9, 2.5), layout="constrained")
    both = figure.subplots(ncols=2, width_ratios=list(map(len, panels)), gridspec_kw={"wspace": 0.06})
    for axes, panel, title, digits in zip(both, panels, titles, (1, 2), strict=True):
        for place, (name, colour) in enumerate(COLOURS.items()):
            centres = [group + (place - 1) * 0.3 for group in range(len(panel))]
            bars = axes.bar(centres, [row[place] for row in panel.values()], 0.28, color=colour, label=name)
            axes.bar_label(bars, fmt=lambda value, d=digits: f"{value:.{d}f}".removeprefix("0"), fontsize=8)
        axes.set_title(title, fontsize=10)
        axes.set_xticks(range(len(panel)), panel)
        axes.set_yticks([])
        axes.tick_params(length=0)
        axes.margins(x=0.02, y=0.1)
        axes.spines[["left", "right", "top"]].set_visible(False)
    figure.axes[0].legend(
        title="On an NVIDIA H200", frameon=False, loc="upper left", fontsize=9, title_fontsize=9, borderpad=0
    )
    # A test compares the description with the page.
    figure.savefig(CHART, dpi=120, metadata={"Description": json.dumps(panels), "Software": None})


if __name__ == "__main__":
    main()
