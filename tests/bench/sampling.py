"""Take samples of each workload for each agent, within a time limit."""

from __future__ import annotations

import sys
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median

from agents import Agent
from sample import Failure, Sample, Scratch
from workloads import WORKLOADS


@dataclass
class Cell:
    """The samples of one workload for one agent. One failure voids them all."""

    workload: str
    agent: Agent
    samples: list[Sample] = field(default_factory=list)
    seconds: float = 0.0
    failure: str | None = None

    @property
    def medians(self) -> Sample:
        keys = self.samples[0] if self.samples else ()
        return {key: median(sample[key] for sample in self.samples) for key in keys}

    def wants_sample(self, repeats: int, seconds_left: float) -> bool:
        """The first sample is always taken; later ones only if they should fit in the time left."""
        if self.failure or len(self.samples) >= repeats:
            return False
        return not self.samples or self.seconds / len(self.samples) <= seconds_left

    def take_sample(self, parent: Path) -> None:
        started = time.monotonic()
        with tempfile.TemporaryDirectory(prefix="bench-", dir=parent) as root:
            scratch = Scratch(Path(root).resolve()).create()
            try:
                self.samples.append(WORKLOADS[self.workload].run(self.agent, scratch))
            except (Failure, KeyError, TypeError, ValueError) as error:
                # The built-in errors come from protocol records or requests of the wrong shape.
                self.failure = str(error) if isinstance(error, Failure) else repr(error)
                self.samples.clear()
            scratch.prune()
        elapsed = time.monotonic() - started
        self.seconds += elapsed
        outcome = self.failure or "ok"
        print(f"{self.workload} {self.agent.name}: {outcome} ({elapsed:.1f} s)", file=sys.stderr)


def measure(cells: Sequence[Cell], repeats: int, time_limit: float, scratch: Path) -> None:
    """Share the time evenly: always sample the cell that has used the least of it."""
    deadline = time.monotonic() + time_limit
    while due := [c for c in cells if c.wants_sample(repeats, deadline - time.monotonic())]:
        min(due, key=lambda cell: cell.seconds).take_sample(scratch)
