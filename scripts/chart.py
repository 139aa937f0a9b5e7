"""Draws the ratios of a benchmark run. It needs matplotlib.

Usage: corun-bench --json > run.json && python3 scripts/chart.py run.json docs/performance.svg
"""

import json
import sys
from pathlib import Path
from typing import Any

from matplotlib import rc_context
from matplotlib.figure import Figure

# Each panel's title, corun's key in the JSON, and its rivals': a key, a label and a colour.
PANELS = [
    (
        "Submitted afresh",
        "corun",
        [
            ("native", "best by hand", "#0072b2"),
            ("native_update", "a graph updated by hand", "#56b4e9"),
            ("peer", "best of CUDASTF and Taskflow", "#e69f00"),
        ],
    ),
    (
        "Planned once",
        "corun_replay",
        [("native_replay", "", "#0072b2"), ("peer_replay", "", "#e69f00")],
    ),
]
TICKS = [0.5, 1, 2, 5, 10, 20, 50, 200]


def draw(run: dict[str, Any]) -> Figure:
    workloads = [w for w in run["workloads"] if w["verified"] and "peer" in w["us"]]
    if run["quick"] or not workloads:
        raise SystemExit("the chart needs a full run, of a build with the peers")
    workloads.sort(key=lambda workload: workload["peer_ratio"])
    figure = Figure(figsize=(9, 1.4 + 0.36 * len(workloads)), layout="constrained")
    for axes, (title, ours, rivals) in zip(figure.subplots(1, 2, sharey=True), PANELS, strict=True):
        height = 0.8 / len(rivals)
        for place, (key, label, colour) in enumerate(rivals):
            rows = [row for row, workload in enumerate(workloads) if key in workload["us"]]
            ratios = [workloads[row]["us"][key] / workloads[row]["us"][ours] for row in rows]
            middles = [row + 0.4 - (place + 0.5) * height for row in rows]
            axes.barh(middles, [r - 1 for r in ratios], height, left=1, color=colour, label=label)
        axes.set(title=title, xscale="log", xlim=(TICKS[0], TICKS[-1]), axisbelow=True)
        axes.set_xticks(TICKS, [f"{tick}x" for tick in TICKS])
        axes.set_yticks(range(len(workloads)), [workload["name"] for workload in workloads])
        axes.minorticks_off()
        axes.grid(axis="x", color="0.9")
        axes.axvline(1, color="black", linewidth=0.8)
    figure.suptitle(f"How many times as fast corun is, on an {run['device']}")
    figure.legend(loc="outside lower center", ncols=3, frameon=False)
    return figure


def main() -> None:
    if len(sys.argv) != 3:
        raise SystemExit(__doc__)
    # So that the same run gives the same file.
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "corun"}):
        draw(json.loads(Path(sys.argv[1]).read_text())).savefig(
            sys.argv[2], metadata={"Date": None}
        )


if __name__ == "__main__":
    main()
