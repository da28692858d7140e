"""Tables and charts from the results of compare.py."""

import math
import re
import statistics
from collections.abc import Iterable
from itertools import chain
from pathlib import Path
from typing import Any

from .files import replacing

Row = dict[str, Any]
OURS = "hipkiln"
MOST_ROWS = 64  # A longer workload is shown by its worst cases.
WORST_ROWS = 10


def best_peer_us(row: Row) -> float | None:
    return min((time for name, time in row["time_us"].items() if name != OURS), default=None)


def share(row: Row, time_us: float | None) -> float | None:
    return row["floor_us"] / time_us if time_us and row["floor_us"] else None


def speedup(row: Row) -> float | None:
    peer, ours = best_peer_us(row), row["time_us"].get(OURS)
    return peer / ours if peer and ours else None


def geometric_mean(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value]
    return statistics.geometric_mean(known) if known else None


def figures(row: Row, names: list[str]) -> list[float | None]:
    times = [row["time_us"].get(name) for name in names] + [best_peer_us(row)]
    return [share(row, time) for time in times] + [speedup(row)]


def line(label: str, values: Iterable[float | None], last: str = "") -> str:
    return (
        f"| {label} | "
        + " | ".join("" if value is None else f"{value:.2f}" for value in values)
        + f" | {last} |"
    )


def header(names: list[str]) -> str:
    columns = ["case", *names, "best peer", "speed-up", "time, µs"]
    return "| " + " | ".join(columns) + " |\n| --- |" + " ---: |" * (len(columns) - 1)


def case_line(row: Row, names: list[str]) -> str:
    return line(row["name"], figures(row, names), f"{row['time_us'].get(OURS, math.nan):.1f}")


def bare_text(rows: list[Row]) -> str:
    shares = [share(row, row["bare_us"]) for row in rows]
    speedups = [(best_peer_us(row) or 0) / row["bare_us"] for row in rows]
    mean_share, mean_speedup = (geometric_mean(values) or math.nan for values in (shares, speedups))
    return f"A bare stream has a share of {mean_share:.2f}, and a speed-up of {mean_speedup:.2f}."


def table(title: str, rows: list[Row], names: list[str]) -> str:
    shown = rows
    if len(rows) > MOST_ROWS:
        shown = sorted(rows, key=lambda row: speedup(row) or math.inf)[:WORST_ROWS]
        title += f": the {WORST_ROWS} worst of {len(rows)}"
    lines = [f"## {title}", "", header(names), *(case_line(row, names) for row in shown)]

    groups: dict[str, list[Row]] = {}
    for row in rows:
        if "/" in row["name"]:
            groups.setdefault(row["name"].split("/")[0], []).append(row)
    for label, group in [*(groups.items() if len(groups) > 1 else []), ("all", rows)]:
        columns = zip(*(figures(row, names) for row in group), strict=True)
        lines.append(line(f"**{label}, geometric mean**", map(geometric_mean, columns)))

    speedups = [value for row in rows if (value := speedup(row))]
    lines += [
        "",
        f"{sum(row['agrees'] is True for row in rows)} of {len(rows)} cases agree with PyTorch's values, and "
        f"{sum(row['agrees'] is None for row in rows)} have none to compare with. "
        f"{sum(value < 1 for value in speedups)} are slower than their best peer.",
        "",
    ]
    if bare := [row for row in rows if "bare_us" in row]:
        lines += [bare_text(bare), ""]
    return "\n".join(
        lines + [f"- {row['name']}, {who}: {why}" for row in rows for who, why in row["errors"].items()]
    )


def chart(title: str, rows: list[Row], names: list[str], path: Path) -> None:
    from matplotlib.figure import Figure

    many = len(rows) > MOST_ROWS
    if many:
        rows = sorted(rows, key=lambda row: share(row, row["time_us"].get(OURS)) or 0)
    figure = Figure(figsize=(9, 1.4 + 0.2 * min(len(rows), MOST_ROWS)), layout="constrained")
    axes = figure.subplots()
    places = range(len(rows))
    for name, marker in zip(names, " os^DvPX*<", strict=False):
        shares = [share(row, row["time_us"].get(name)) or math.nan for row in rows]
        if name == OURS:
            axes.barh(places, shares, height=1 if many else 0.7, color="#f2c38b", label=name)
        else:
            axes.plot(shares, places, marker, markersize=3 if many else 4, label=name)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set_yticks([] if many else places, [] if many else [row["name"] for row in rows], fontsize=8)
    axes.set(ylim=(len(rows) - 0.5, -0.5), xlabel="share of the floor (more is faster)", title=title)
    figure.legend(loc="outside lower center", ncols=len(names))
    with replacing(path) as file:
        figure.savefig(file, dpi=110)


def floor_text(rows: list[Row]) -> str:
    speeds = [row["streaming_gb_s"] for row in rows]
    fastest = max(speeds, default=0)
    if len(set(speeds)) <= 1:
        return f"{fastest:.0f} GB/s"
    mean = statistics.geometric_mean(speeds)
    return f"the speed measured beside its case: {min(speeds):.0f} to {fastest:.0f} GB/s, mean {mean:.1f}"


def write_report(results: dict[str, Any], folder: Path) -> str:
    sections = [
        f"# {results['description']}",
        f"Each figure is a share of the floor, at {floor_text([*chain(*results['workloads'].values())])}. "
        f"The speed-up is over the best peer of each case. PyTorch is {results['torch']}.",
    ]
    for title, rows in results["workloads"].items():
        names = [name for name in results["contenders"] if any(name in row["time_us"] for row in rows)]
        sections.append(table(title, rows, names).rstrip())
        chart(
            f"{title} on {results['description']}", rows, names, folder / (re.sub(r"\W", "-", title) + ".png")
        )
    text = "\n\n".join(sections) + "\n"
    with replacing(folder / "table.md") as file:
        file.write_text(text, encoding="utf-8")
    return text
