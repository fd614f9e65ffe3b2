"""What one sample has to work in, and what it ends in: figures or a failure."""

from __future__ import annotations

import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from mock_tls import Authority

Sample = dict[str, float]


class Failure(Exception):
    """The agent did not do the work, so there is no number to report."""


@dataclass(frozen=True)
class Scratch:
    """A throwaway home, a project folder and a temporary folder under `root`."""

    root: Path
    authority: Authority | None = None  # With one, the model server speaks TLS.
    instruction: str | None = None  # A line of the project's AGENTS.md, if it has one.

    @property
    def home(self) -> Path:
        return self.root / "home"

    @property
    def project(self) -> Path:
        return self.root / "project"

    @property
    def tmp(self) -> Path:
        return self.root / "tmp"

    def create(self) -> Self:
        for folder in (self.home, self.project, self.tmp):
            folder.mkdir()
        return self

    def prune(self) -> None:
        """Remove the innermost folders in parallel: a disk that discards waits for each file."""
        innermost = [folder for folder, below, _ in os.walk(self.root) if not below]
        with ThreadPoolExecutor(32) as pool:
            pool.map(shutil.rmtree, innermost)

    def environment(self) -> dict[str, str]:
        """Inherit nothing, so that no key, proxy or personal setting reaches an agent."""
        return {
            "HOME": str(self.home),
            "TMPDIR": str(self.tmp),
            "PATH": os.defpath,
            "SHELL": shutil.which("bash", path=os.defpath) or "bash",
            "LANG": "C.UTF-8",
            "DO_NOT_TRACK": "1",
        }


def require(condition: object, problem: str) -> None:
    if not condition:
        raise Failure(problem)


def ms(seconds: float) -> float:
    return seconds * 1000
