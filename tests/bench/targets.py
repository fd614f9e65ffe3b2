"""What agentd aims for, as ratios to the best peer of the same run."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from operator import itemgetter

from agents import Agentd
from report import format_number, table
from sample import Sample
from sampling import Cell
from settings import PLAIN, SETTINGS


@dataclass(frozen=True)
class Target:
    """Less is better. agentd has to beat the best peer by `factor`, and stay under `ceiling`."""

    label: str
    workload: str
    figure: Callable[[Sample], float]
    factor: float = 0
    ceiling: float = math.inf
    settings: Sequence[str] = tuple(SETTINGS)

    @property
    def aim(self) -> str:
        """Empty for a figure that is only shown."""
        if self.factor:
            return f"{self.factor:g}×"
        return f"under {self.ceiling:,.0f}" if self.ceiling < math.inf else ""


def own_share(sample: Sample) -> float:
    return sample["last_gap_ms"] - sample["floor_ms"]


TARGETS = [
    Target("Spawn to finished answer, empty home (ms)", "start", itemgetter("first_answer_ms"), 15),
    Target("The same, second launch (ms)", "start", itemgetter("second_answer_ms"), 15),
    Target("Memory when idle (MiB)", "start", itemgetter("idle_pss_mib"), 10),
    Target("Of that, anonymous memory (MiB)", "start", itemgetter("idle_anonymous_mib")),
    Target("50 live sessions (MiB)", "sessions", itemgetter("pss_mib"), 10),
    Target("The same after a command in each (MiB)", "sessions-shell", itemgetter("pss_mib")),
    Target("Tool turn above a bare `bash -c`, at turn 200 (ms)", "loop", own_share, 15),
    Target("Relay 20,000 deltas (ms)", "relay", itemgetter("wall_ms"), 20),
    Target("Resume a 50 MB session (ms)", "resume", itemgetter("request_ms"), 20),
    Target("The same, peak memory (MiB)", "resume", itemgetter("peak_rss_mib"), 10),
    # In a repository the prompt also holds what the project says, which is not fixed.
    Target("Fixed prompt (tokens)", "start", itemgetter("tokens"), ceiling=1000, settings=[PLAIN]),
]


def verdicts(cells: Sequence[Cell]) -> str:
    """For the cells of one setting, a row for each target that agentd and a peer have run."""
    rows = [row for target in TARGETS if (row := verdict(target, cells))]
    return table(["Target", "agentd", "Best peer", "Ratio", "Aim", "Result"], rows) if rows else ""


def verdict(target: Target, cells: Sequence[Cell]) -> list[str] | None:
    figures = {
        cell.agent.name: target.figure(cell.medians)
        for cell in cells
        if cell.workload == target.workload and cell.setting in target.settings and cell.samples
    }
    ours = figures.pop(Agentd.name, None)
    if ours is None or not figures:
        return None
    peer, best = min(figures.items(), key=itemgetter(1))
    row = [target.label, format_number(ours), f"{peer}, {format_number(best)}"]
    if ours <= 0:  # A difference of two timings, which noise can take below zero.
        return [*row, "n/a", target.aim, "too noisy"]
    # Rounded down, so that a miss never reads as the aim itself.
    row.append(f"{math.floor(best / ours * 10) / 10}×")
    if not target.aim:
        return [*row, "none", ""]
    met = best / ours >= target.factor and ours < target.ceiling
    return [*row, target.aim, "met" if met else "missed"]
