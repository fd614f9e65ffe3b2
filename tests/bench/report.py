"""The samples as Markdown tables and as JSON."""

from __future__ import annotations

import os
import platform
from collections.abc import Iterable, Sequence

from mock_model import Json
from sampling import Cell
from workloads import WORKLOADS
from workloads.compared import SESSION_PROCESSES, SESSIONS


def table(head: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    rule = ["---", *("---:" for _ in head[1:])]
    return "\n".join(f"| {' | '.join(row)} |" for row in [head, rule, *rows])


def format_number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def markdown(cells: Sequence[Cell]) -> str:
    agents = list(dict.fromkeys(cell.agent for cell in cells))
    by_name = {(cell.workload, cell.agent.name): cell for cell in cells}

    def text(cell: Cell | None, key: str | None) -> str:
        if cell is None:
            return "n/a"
        if cell.failure:
            return "FAILED"
        return format_number(cell.medians[key]) if key else f"n={len(cell.samples)}"

    head = ["Median of n samples", *(f"{a.name} {a.version}".strip() for a in agents)]
    rows = []
    for name in dict.fromkeys(cell.workload for cell in cells):
        workload = WORKLOADS[name]
        for key, label in [(None, f"**{workload.title}**"), *workload.labels.items()]:
            rows.append([label, *(text(by_name.get((name, a.name)), key) for a in agents)])

    notes = []
    for cell in cells:
        if cell.failure:
            notes.append(f"- {cell.agent.name} failed `{cell.workload}`: {cell.failure}")
        elif cell.workload == "sessions" and cell.agent.one_session_per_process:
            notes.append(
                f"- {cell.agent.name} needs a process per session, so it runs "
                f"{SESSION_PROCESSES} sessions instead of {SESSIONS}."
            )
    return "\n".join([table(head, rows), "", *notes]).rstrip()


def as_json(cells: Sequence[Cell], load_before: float) -> Json:
    return {
        "host": {"system": platform.platform(), "cpus": os.cpu_count(), "load": load_before},
        "results": [
            {
                "setting": cell.setting,
                "workload": cell.workload,
                "agent": cell.agent.name,
                "version": cell.agent.version,
                "failure": cell.failure,
                "medians": cell.medians,
                "samples": cell.samples,
            }
            for cell in cells
        ],
    }
