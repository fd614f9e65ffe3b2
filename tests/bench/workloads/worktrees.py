"""Giving a session a worktree of a large repository, and landing its work."""

from __future__ import annotations

import os
import time
from statistics import median

from agents import Agentd
from repository import git
from sample import Sample, Scratch, ms, require

from .projects import (
    REPOSITORY_FILES,
    a_run_each,
    by_edit,
    changes_to_files,
    commit_files,
    shared_daemon,
    timed,
)
from .workload import QUESTION, Workload, serving

ROUNDS = 5


def worktree(agent: Agentd, scratch: Scratch) -> Sample:
    """Git and agentd take turns. A worktree is ready when the model gets its first request."""
    commit_files(scratch, REPOSITORY_FILES)
    for key, value in ("user.name", "Bench"), ("user.email", "bench@example.com"):
        git(scratch, "config", key, value)
    names, calls = changes_to_files(by_edit, scratch, REPOSITORY_FILES, ROUNDS)
    bare, ready, landings = [], [], []
    with (
        serving(agent, scratch, a_run_each(calls)) as model,
        shared_daemon(agent, scratch) as agentctl,
    ):
        for number in range(ROUNDS):
            os.sync()
            bare.append(timed(["git", "worktree", "add", "-q", f"../bare{number}"], scratch)[0])
            os.sync()
            started = time.monotonic()
            agentctl("run", "--worktree", f"own{number}", QUESTION)
            ready.append(ms(model.requests[-2].received - started))
        for number in range(ROUNDS):
            landings.append(agentctl("land", f"own{number}")[0])
    landed = git(scratch, "diff", "--name-only", f"HEAD~{ROUNDS}").split()
    require(sorted(landed) == sorted(names), "the branch lacks the scripted changes")
    return {
        "bare_ms": median(bare),
        "ready_ms": median(ready),
        "ready_ratio": median(ready) / median(bare),
        "landing_ms": median(landings),
    }


WORKLOADS = {
    "worktree": Workload(
        worktree,
        f"A worktree of {REPOSITORY_FILES:,} files",
        {
            "bare_ms": "`git worktree add` (ms)",
            "ready_ms": "`agentctl run --worktree`, from spawn to the model's request (ms)",
            "ready_ratio": "… as a multiple of the former (aim: under 1.5)",
            "landing_ms": "`agentctl land` with no check, which also removes the folder (ms)",
        },
        Agentd,
    ),
}
