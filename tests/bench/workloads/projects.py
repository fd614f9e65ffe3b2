"""Work in a large project, where checkpoints and searches have to walk the tree."""

from __future__ import annotations

import os
import shlex
import shutil
import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from statistics import mean, median

from agents import Agentd
from mock_model import Message, ToolCall
from native import Standalone
from sample import Failure, Sample, Scratch, ms, require

from .compared import bare_spawn_ms
from .transcripts import loop_step
from .workload import ANSWER, Workload, ask, gaps_ms, open_session, require_outputs, serving

REPOSITORY_FILES = 20_000
REPOSITORY_TURNS = 50  # Of each kind.
FILES = 50_000
CHECKPOINT_RUNS = 6
CHANGED_FILES = 10
PATTERNS = (r"needle_\d+", r"\w+_missing")
SEARCHES = 7  # Of each pattern.


def repository(agent: Agentd, scratch: Scratch) -> Sample:
    """Two runs of commands that only read and then of commands that each change a file."""
    fill(scratch.project, REPOSITORY_FILES, small_file)
    git(scratch, "init")
    git(scratch, "-c", "core.bigFileThreshold=1", "add", "--all")  # Into one pack, as in a clone.
    git(scratch, "commit", "--quiet", "--message=Start")
    os.sync()
    turns = 2 * REPOSITORY_TURNS
    script, commands, outputs, changed = [], [], [], {}
    for turn in range(2 * turns):
        command, output = loop_step(turn)
        if turn % turns >= REPOSITORY_TURNS:
            changed[name := file_name(turn * 97)] = output
            command += f" | tee {name}"
        commands.append(command)
        outputs.append(output)
        script.append(Message(tool_calls=[agent.shell_call(command)]))
        if (turn + 1) % turns == 0:
            script.append(Message(ANSWER))

    sample: Sample = {}
    with serving(agent, scratch, script) as model, agent.launch(scratch) as client:
        session = open_session(client)
        for run in ("first", "second"):
            answered = ask(client, session)
            requests = model.requests[-turns - 1 :]
            gaps = gaps_ms(requests)
            sample |= {
                f"{run}_request_ms": ms(requests[0].received - answered.started),
                f"{run}_gap_ms": gaps[0],
                f"{run}_change_ms": gaps[REPOSITORY_TURNS],
                f"{run}_end_ms": ms(answered.finished - requests[-1].replied),
                "reading_gap_ms": median(gaps[:REPOSITORY_TURNS]),
                "changing_gap_ms": median(gaps[REPOSITORY_TURNS:]),
            }
        sample["peak_rss_mib"] = client.tree.peak_rss_mib()

    require_outputs(model.requests[-1], outputs)
    require_checkpoints(agent, scratch, runs=2)
    on_disk = {
        name: (scratch.project / name).read_text()
        for name in git(scratch, "diff", "--name-only").split()
    }
    require(on_disk == changed, "the repository does not hold exactly the scripted changes")
    enter = f"cd {shlex.quote(str(scratch.project))}; "
    floors = [bare_spawn_ms(enter + command, scratch) for command in commands[turns:]]
    return sample | {
        "reading_floor_ms": median(floors[:REPOSITORY_TURNS]),
        "changing_floor_ms": median(floors[REPOSITORY_TURNS:]),
    }


def checkpoint(agent: Agentd, scratch: Scratch) -> Sample:
    """From a reply with a tool call to the tool's start, which is spent on a checkpoint."""
    fill(scratch.project, FILES, small_file)
    os.sync()
    script = [Message(tool_calls=[agent.shell_call("true")]), Message(ANSWER)] * CHECKPOINT_RUNS
    waits = []
    with (
        serving(agent, scratch, script) as model,
        Standalone(agent.binary).launch(scratch) as client,
    ):
        session = open_session(client)
        for run in range(CHECKPOINT_RUNS):
            for number in range(CHANGED_FILES):
                (scratch.project / file_name(number * 1000)).write_text(f"run {run}\n")
            ask(client, session)
            waits.append(ms(client.tool_started - model.requests[-2].replied))
    require_checkpoints(agent, scratch, CHECKPOINT_RUNS)
    return {"first_ms": waits[0], "later_ms": median(waits[1:])}


def search(agent: Agentd, scratch: Scratch) -> Sample:
    """A whole tool turn against ripgrep, in turn on one tree that is in the page cache."""
    require(shutil.which("rg"), "install ripgrep, which the search is compared with")
    fill(scratch.project, FILES, source_file)
    os.sync()
    calls = [ToolCall("search_content", {"pattern": pattern}) for pattern in PATTERNS] * SEARCHES
    script = [reply for call in calls for reply in (Message(tool_calls=[call]), Message(ANSWER))]
    ours: dict[str, list[float]] = {pattern: [] for pattern in PATTERNS}
    theirs: dict[str, list[float]] = {pattern: [] for pattern in PATTERNS}
    with (
        serving(agent, scratch, script) as model,
        Standalone(agent.binary).launch(scratch) as client,
    ):
        session = open_session(client)
        # A run's first call would wait for a checkpoint, which has a workload of its own.
        overrides = {"settings": {"checkpoints": {"enabled": False}}}
        client.call(
            "session/configure", {"sessionId": session, "tools": ["search"], "overrides": overrides}
        )
        for pattern in PATTERNS * SEARCHES:
            ask(client, session)
            ours[pattern] += gaps_ms(model.requests[-2:])
            argv, started = ["rg", "-n", "--hidden", pattern, "."], time.monotonic()
            found = subprocess.run(argv, cwd=scratch.project, capture_output=True).stdout.decode()
            theirs[pattern].append(ms(time.monotonic() - started))
            sent = model.requests[-1].json["messages"][-1]["content"]
            expected = FILES // 1000 if "needle" in pattern else 0
            counts = sent.count("needle"), found.count("needle")
            require(
                counts == (expected, expected), f"{pattern} had {counts} matches, not {expected}"
            )
    return {
        "agentd_ms": mean(map(median, ours.values())),
        "ripgrep_ms": mean(map(median, theirs.values())),
    }


def file_name(number: int) -> str:
    """Twenty files to a folder."""
    return f"p{number // 1000}/m{number // 20 % 50}/f{number % 20}.txt"


def small_file(number: int) -> str:
    return f"file {number}\n" * 100


def source_file(number: int) -> str:
    rare = f"needle_{number}\n" if number % 1000 == 0 else ""
    return f"let value_{number} = compute(input, {number});\n" * 200 + rare


def fill(project: Path, count: int, content: Callable[[int], str]) -> None:
    (project / ".gitignore").write_text("*.log\n/target\nnode_modules/\n*.py[co]\n")
    for number in range(count):
        file = project / file_name(number)
        if number % 20 == 0:
            file.parent.mkdir(parents=True)
        file.write_text(content(number))


def git(scratch: Scratch, *arguments: str) -> str:
    # Housekeeping would go on in the background, beside the measurement.
    options = [
        "user.name=Bench",
        "user.email=bench@example.com",
        "gc.auto=0",
        "maintenance.auto=false",
    ]
    argv = ["git", *(word for option in options for word in ("-c", option)), *arguments]
    try:
        return subprocess.check_output(
            argv, cwd=scratch.project, env=scratch.environment(), stderr=subprocess.PIPE, text=True
        )
    except (OSError, subprocess.CalledProcessError) as error:
        raise Failure(str(error)) from None


def require_checkpoints(agent: Agentd, scratch: Scratch, runs: int) -> None:
    files = agent.folder(scratch).glob("sessions/*/*.jsonl")
    saved = sum(file.read_bytes().count(b'"customType":"agentd.checkpoint"') for file in files)
    require(saved == 2 * runs, f"{saved} checkpoints instead of two for each of {runs} runs")


WORKLOADS = {
    "repository": Workload(
        repository,
        f"Shell loop in a git repository of {REPOSITORY_FILES:,} files",
        {
            "first_request_ms": "First run: prompt to model request (ms)",
            "first_gap_ms": "First run: gap of its first turn (ms)",
            "first_change_ms": "First run: gap of its first change (ms)",
            "first_end_ms": "First run: last reply to its end (ms)",
            "second_request_ms": "Second run: prompt to model request (ms)",
            "second_gap_ms": "Second run: gap of its first turn (ms)",
            "second_change_ms": "Second run: gap of its first change (ms)",
            "second_end_ms": "Second run: last reply to its end (ms)",
            "reading_gap_ms": "Second run: gap per turn that only reads (ms)",
            "reading_floor_ms": "… and its bare `bash -c` (ms)",
            "changing_gap_ms": "Second run: gap per turn that changes a file (ms)",
            "changing_floor_ms": "… and its bare `bash -c` (ms)",
            "peak_rss_mib": "Peak RSS (MiB)",
        },
        Agentd,
    ),
    "checkpoint": Workload(
        checkpoint,
        f"Checkpoint {FILES:,} files",
        {
            "first_ms": "The first (ms)",
            "later_ms": f"A later one, with {CHANGED_FILES} files changed (ms)",
        },
        Agentd,
    ),
    "search": Workload(
        search,
        f"Search {FILES:,} files",
        {"agentd_ms": "A whole tool turn (ms)", "ripgrep_ms": "ripgrep (ms)"},
        Agentd,
    ),
}
