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
from sample import Failure, Sample
from settings import SETTINGS
from workloads import WORKLOADS


@dataclass
class Cell:
    """The samples of one workload in one setting for one agent. One failure voids them all."""

    setting: str
    workload: str
    agent: Agent
    samples: list[Sample] = field(default_factory=list)
    seconds: float = 0.0
    failure: str | None = None

    @property
    def medians(self) -> Sample:
        keys = self.samples[0] if self.samples else ()
        return {key: median(sample[key] for sample in self.samples) for key in keys}

    def wants_sample(self, seconds_left: float) -> bool:
        """The first sample is always taken; later ones only if they should fit in the time left."""
        if self.failure:
            return False
        return not self.samples or self.seconds / len(self.samples) <= seconds_left

    def take_sample(self, parent: Path) -> None:
        started = time.monotonic()
        with tempfile.TemporaryDirectory(prefix="bench-", dir=parent) as root:
            scratch = SETTINGS[self.setting].prepare(Path(root).resolve())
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
        name = f"{self.setting} {self.workload} {self.agent.name}"
        print(f"{name}: {outcome} ({elapsed:.1f} s)", file=sys.stderr)


def measure(cells: Sequence[Cell], repeats: int, time_limit: float, scratch: Path) -> None:
    """Go round the cells, so that a drift in the machine's speed meets all agents alike."""
    deadline = time.monotonic() + time_limit
    for _ in range(repeats):
        for cell in cells:
            if cell.wants_sample(deadline - time.monotonic()):
                cell.take_sample(scratch)
