"""Work in a large project, where the ledger has to follow the tree and searches to walk it."""

from __future__ import annotations

import contextlib
import functools
import json
import os
import random
import shlex
import shutil
import sqlite3
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from statistics import mean, median

from agents import Agentd
from mock_model import Message, ToolCall
from native import Bridged, Standalone
from repository import git
from sample import Failure, Sample, Scratch, ms, require

from .compared import bare_spawn_ms
from .transcripts import loop_step
from .workload import (
    ANSWER,
    QUESTION,
    Workload,
    ask,
    gaps_ms,
    open_session,
    require_outputs,
    serving,
)

REPOSITORY_FILES = 20_000
REPOSITORY_TURNS = 50  # Of each kind.
FILES = 50_000
LATER_RUNS = 9
STATUSES = 9
SMALL_REPOSITORY_FILES = 400  # Enough for the ledger to treat it as it does a large one.
STEPS = 30
LARGE_FILE_LINES = 1 << 17  # Of 64 bytes each, so 8 MiB.
LARGE_FILE_RUNS = 20
PATTERNS = (r"needle_\d+", r"\w+_missing")
SEARCHES = 7  # Of each pattern.

Change = Callable[[Scratch, str, str, str], ToolCall]
Agentctl = Callable[..., tuple[float, str]]


def repository(agent: Agentd, scratch: Scratch) -> Sample:
    """Two runs of commands that only read and then of commands that each change a file."""
    commit_files(scratch, REPOSITORY_FILES)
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
    require_steps(agent, scratch, list(changed))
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


def by_edit(scratch: Scratch, name: str, old: str, new: str) -> ToolCall:
    """Replaces the line `old`."""
    edits = [{"oldText": f"{old}\n", "newText": f"{new}\n"}]
    return ToolCall("edit", {"path": name, "edits": edits})


def by_script(scratch: Scratch, name: str, old: str, new: str) -> ToolCall:
    """The same by a command that names no file, so that the ledger has to follow the whole tree."""
    descriptor, script = tempfile.mkstemp(suffix=".sh", dir=scratch.root)
    with open(descriptor, "w") as file:
        file.write(f"exec sed -i 's/^{old}$/{new}/' {name}\n")
    return ToolCall("bash", {"command": f"sh {shlex.quote(script)}"})


def whole_runs(change: Change, agent: Agentd, scratch: Scratch) -> Sample:
    """`agentctl run` from spawn to exit, for runs of one session that change a file each."""
    commit_files(scratch, REPOSITORY_FILES)
    names, calls = changes_to_files(change, scratch, REPOSITORY_FILES, 1 + LATER_RUNS)
    with serving(agent, scratch, a_run_each(calls)), shared_daemon(agent, scratch) as agentctl:
        # The first one may rewrite the index.
        statuses = [timed(["git", "status"], scratch)[0] for _ in range(1 + STATUSES)][1:]
        first, *later = (run_once(agentctl, is_first=name == names[0]) for name in names)
        require_changes(agent, scratch, agentctl, names)
    status = median(statuses)
    return {
        "status_ms": status,
        "first_ms": first,
        "first_ratio": first / status,
        "later_ms": median(later),
        "later_ratio": median(later) / status,
        "slowest_ratio": max(later) / status,
    }


def step(agent: Agentd, scratch: Scratch) -> Sample:
    """A whole tool turn that changes one file, in a small repository and in a large one."""
    sample: Sample = {}
    for size, files in ("small", SMALL_REPOSITORY_FILES), ("large", REPOSITORY_FILES):
        (root := scratch.root / size).mkdir()
        own = Scratch(root).create()
        commit_files(own, files)
        names, edits = changes_to_files(by_edit, own, files, STEPS)
        more, scripts = changes_to_files(by_script, own, files, STEPS, offset=1)
        script = [*(Message(tool_calls=[call]) for call in edits + scripts), Message(ANSWER)]
        with serving(agent, own, script) as model, shared_daemon(agent, own) as agentctl:
            run_once(agentctl, is_first=True)
            require_changes(agent, own, agentctl, names + more)
        gaps = gaps_ms(model.requests)
        sample[f"edit_{size}_ms"] = median(gaps[:STEPS])
        sample[f"script_{size}_ms"] = median(gaps[STEPS:])
    for kind in "edit", "script":
        sample[f"{kind}_ratio"] = sample[f"{kind}_large_ms"] / sample[f"{kind}_small_ms"]
    return sample


def large_file(agent: Agentd, scratch: Scratch) -> Sample:
    """Each run makes one line longer, which shifts all that follows. The rest does not compress."""
    lines = [random.Random(n).randbytes(32).hex()[1:] for n in range(LARGE_FILE_LINES)]
    name, stride = "large.txt", LARGE_FILE_LINES // (1 + LARGE_FILE_RUNS)
    changed = lines[::stride][: 1 + LARGE_FILE_RUNS]
    sample: Sample = {}
    for kind, change in ("edit", by_edit), ("script", by_script):
        (root := scratch.root / kind).mkdir()
        own = Scratch(root).create()
        file = own.project / name
        file.write_text(original := "\n".join([*lines, ""]))
        commit_files(own, 0)
        calls = [change(own, name, line, f"{line} changed") for line in changed]
        with serving(agent, own, a_run_each(calls)), shared_daemon(agent, own) as agentctl:
            run_once(agentctl, is_first=True)
            first = store_bytes(agent, own)
            times = [run_once(agentctl, is_first=False) for _ in range(LARGE_FILE_RUNS)]
            growth = (store_bytes(agent, own) - first) / LARGE_FILE_RUNS
            require_steps(agent, own, [name] * len(calls))
            # A store that had kept less would be smaller still.
            for left in reversed(range(len(calls))):
                agentctl("session", "undo")
                require(file.read_text().count("changed") == left, "an undo missed its run")
            require(file.read_text() == original, "the undos did not bring the file back")
        sample |= {
            f"{kind}_first_mib": first / 2**20,
            f"{kind}_growth_kib": growth / 2**10,
            f"{kind}_ms": median(times),
        }
    return sample


def search(agent: Agentd, scratch: Scratch) -> Sample:
    """A whole tool turn against ripgrep, in turn on one tree that is in the page cache."""
    require(shutil.which("rg"), "install ripgrep, which the search is compared with")
    fill(scratch.project, FILES, source_file)
    os.sync()
    calls = [ToolCall("search_content", {"pattern": pattern}) for pattern in PATTERNS] * SEARCHES
    script = a_run_each(calls)
    ours: dict[str, list[float]] = {pattern: [] for pattern in PATTERNS}
    theirs: dict[str, list[float]] = {pattern: [] for pattern in PATTERNS}
    with (
        serving(agent, scratch, script) as model,
        Standalone(agent.binary).launch(scratch) as client,
    ):
        session = open_session(client)
        client.call("session/configure", {"sessionId": session, "tools": ["search"]})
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
    return f"start of {number}\n" + f"file {number}\n" * 100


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


def commit_files(scratch: Scratch, count: int) -> None:
    fill(scratch.project, count, small_file)
    # Git reads a file again at each `status` if it is as new as the index, to the second.
    time.sleep(1)
    git(scratch, "init")
    git(scratch, "-c", "core.bigFileThreshold=1", "add", "--all")  # Into one pack, as in a clone.
    git(scratch, "commit", "--quiet", "--message=Start")
    os.sync()


def changes_to_files(
    change: Change, scratch: Scratch, files: int, count: int, offset: int = 0
) -> tuple[list[str], list[ToolCall]]:
    """The names of `count` files from all over the project, and a call that changes each."""
    numbers = range(offset, files, files // count)[:count]
    calls = [change(scratch, file_name(n), f"start of {n}", "changed") for n in numbers]
    return list(map(file_name, numbers)), calls


def a_run_each(calls: Sequence[ToolCall]) -> list[Message]:
    return [reply for call in calls for reply in (Message(tool_calls=[call]), Message(ANSWER))]


def timed(argv: Sequence[str | Path], scratch: Scratch, **env: str) -> tuple[float, str]:
    """From spawn to exit in milliseconds, and the output."""
    started = time.monotonic()
    try:
        done = subprocess.run(
            argv,
            cwd=scratch.project,
            env=scratch.environment() | env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )
    except OSError as error:
        raise Failure(str(error)) from None
    took = ms(time.monotonic() - started)
    require(done.returncode == 0, f"{shlex.join(map(str, argv))}: {done.stderr[-300:]}")
    return took, done.stdout


@contextlib.contextmanager
def shared_daemon(agent: Agentd, scratch: Scratch) -> Iterator[Agentctl]:
    """A daemon that has been told of no folder, and `agentctl` in the project."""
    bridged = Bridged(agent.binary)

    def agentctl(*arguments: str) -> tuple[float, str]:
        argv: list[str | Path] = [agent.binary.with_name("agentctl"), *arguments]
        return timed(argv, scratch, **bridged.environment(scratch))

    with bridged.launch(scratch) as starter:
        starter.initialize()
        yield agentctl


def run_once(agentctl: Agentctl, is_first: bool) -> float:
    took, output = agentctl("run", *([] if is_first else ["--continue"]), QUESTION)
    require(output.strip() == ANSWER, f"the run printed {output[:40]!r}")
    return took


def store_bytes(agent: Agentd, scratch: Scratch) -> int:
    """With what is still in the write-ahead log, whose own size comes and goes."""
    (path,) = agent.folder(scratch).glob("ledger/*/*/ledger.db")
    with contextlib.closing(sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True)) as store:
        query = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
        return int(store.execute(query).fetchone()[0])


def require_steps(agent: Agentd, scratch: Scratch, names: Sequence[str]) -> None:
    """One session, with a step for each of these files in turn and no other."""
    files = list(agent.folder(scratch).glob("sessions/*/*.jsonl"))
    require(len(files) == 1, f"{len(files)} sessions instead of one")
    entries = map(json.loads, files[0].read_bytes().splitlines())
    steps = [
        entry["data"]["paths"] for entry in entries if entry.get("customType") == "agentd.step"
    ]
    require(
        steps == [[name] for name in names],
        f"{len(steps)} steps, such as {steps[:3]}, instead of one for each of {len(names)} changes",
    )


def require_changes(agent: Agentd, scratch: Scratch, agentctl: Agentctl, names: list[str]) -> None:
    """The ledger has each change with its content: its patch takes them all back."""
    require_steps(agent, scratch, names)
    on_disk = git(scratch, "diff", "--name-only").split()
    require(sorted(on_disk) == sorted(names), "the repository lacks the scripted changes")
    (patch := scratch.root / "patch").write_text(agentctl("diff")[1])
    git(scratch, "apply", "--reverse", str(patch))
    require(not git(scratch, "status", "--porcelain"), "the ledger's patch lacks a change")


RUN_LABELS = {
    "status_ms": "`git status` (ms)",
    "first_ms": "The session's first run (ms)",
    "first_ratio": "… as a multiple of `git status` (aim: under 5)",
    "later_ms": f"A later run, median of {LATER_RUNS} (ms)",
    "later_ratio": "… as a multiple of `git status` (aim: under 2)",
    "slowest_ratio": "… and the slowest of them",
}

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
    "run-edit": Workload(
        functools.partial(whole_runs, by_edit),
        f"`agentctl run` that changes one of {REPOSITORY_FILES:,} files by `edit`",
        RUN_LABELS,
        Agentd,
    ),
    "run-script": Workload(
        functools.partial(whole_runs, by_script),
        f"`agentctl run` that changes one of {REPOSITORY_FILES:,} files by a script",
        RUN_LABELS,
        Agentd,
    ),
    "step": Workload(
        step,
        "A tool turn that changes one file",
        {
            "edit_small_ms": f"By `edit`, among {SMALL_REPOSITORY_FILES:,} files (ms)",
            "edit_large_ms": f"By `edit`, among {REPOSITORY_FILES:,} files (ms)",
            "edit_ratio": "… as a multiple of the former",
            "script_small_ms": f"By a script, among {SMALL_REPOSITORY_FILES:,} files (ms)",
            "script_large_ms": f"By a script, among {REPOSITORY_FILES:,} files (ms)",
            "script_ratio": "… as a multiple of the former",
        },
        Agentd,
    ),
    "large-file": Workload(
        large_file,
        "Runs that each change one line of an 8 MiB file",
        {
            "edit_first_mib": "By `edit`: the store after the first run (MiB)",
            "edit_growth_kib": "… its growth per later run (KiB)",
            "edit_ms": "… and a later `agentctl run` (ms)",
            "script_first_mib": "By a script: the store after the first run (MiB)",
            "script_growth_kib": "… its growth per later run (KiB)",
            "script_ms": "… and a later `agentctl run` (ms)",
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
