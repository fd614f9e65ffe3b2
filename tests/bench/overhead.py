#!/usr/bin/env python3
"""Measure what agentd itself costs, against a scripted model on loopback that answers at once."""

from __future__ import annotations

import argparse
import contextlib
import itertools
import os
import shutil
import subprocess
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import median

from frontend import Frontend
from mock_model import MODEL_ID, Message, MockModel, Reply, ToolCall, compact

TURNS = 200
WINDOW = 20
DELTAS = 20_000
FILES = 50_000

Sample = dict[str, float]


@contextlib.contextmanager
def session(
    agentd: Path, script: Sequence[Reply]
) -> Iterator[tuple[Frontend, str, MockModel, float]]:
    """A fresh daemon with one attached session, and the time at which it was spawned."""
    # /var/tmp is a real disk on most systems, as a home is, so fsync costs what it would there.
    with tempfile.TemporaryDirectory(dir="/var/tmp") as scratch, MockModel(script) as model:
        home, project = Path(scratch, "home"), Path(scratch, "project")
        home.mkdir()
        project.mkdir()
        listed = [{"id": MODEL_ID, "contextWindow": 10_000_000}]
        providers = {"mock": {"baseUrl": model.base_url, "models": listed}}
        (home / "models.json").write_text(compact({"providers": providers}))
        spawned = time.monotonic()
        with Frontend(agentd, home) as frontend:
            session_id = frontend.call("session/create", cwd=str(project))["sessionId"]
            frontend.call("session/attach", sessionId=session_id)
            yield frontend, session_id, model, spawned


def start(agentd: Path) -> Sample:
    with session(agentd, [Message("pong")]) as (frontend, session_id, model, spawned):
        assert frontend.run(session_id, "ping")["text"] == "pong"
        answered = time.monotonic()
        time.sleep(1)
        rollup = Path(f"/proc/{frontend.process.pid}/smaps_rollup").read_text().splitlines()
    kib = {line.split()[0]: int(line.split()[1]) for line in rollup[1:]}
    request = model.requests[0].json
    fixed = request["messages"][0]["content"] + compact(request["tools"])
    return {
        "Spawn to finished answer (ms)": (answered - spawned) * 1000,
        "Idle after an answer, RSS (MiB)": kib["Rss:"] / 1024,
        "Idle after an answer, PSS (MiB)": kib["Pss:"] / 1024,
        "System prompt and tools (bytes / 4)": len(fixed.encode()) / 4,
    }


def bare_shell_ms(command: str) -> float:
    started = time.monotonic()
    subprocess.run(
        ["bash", "-c", command], stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, check=True
    )
    return (time.monotonic() - started) * 1000


def loop(agentd: Path) -> Sample:
    line = "turn {:03} line %02d the quick brown fox jumps over."
    commands = [f"printf '{line.format(turn)}\\n' {{1..40}}" for turn in range(TURNS)]
    calls = [Message(tool_calls=[ToolCall("bash", {"command": each})]) for each in commands]
    with session(agentd, [*calls, Message("pong")]) as (frontend, session_id, model, _):
        assert frontend.run(session_id, "go")["text"] == "pong"
    sent = model.requests[-1].json["messages"]
    assert [len(m["content"]) for m in sent if m["role"] == "tool"] == [1960] * TURNS
    gaps = [(b.received - a.replied) * 1000 for a, b in itertools.pairwise(model.requests)]
    gap, floor = median(gaps[-WINDOW:]), median(map(bare_shell_ms, commands))
    return {
        f"Tool turn at turn {TURNS} (ms)": gap,
        "A bare `bash -c` of the same command (ms)": floor,
        f"Our own share of a tool turn at turn {TURNS} (ms)": gap - floor,
    }


def relay(agentd: Path) -> Sample:
    deltas = [f"w{number % 1000:03} " for number in range(DELTAS)]
    with session(agentd, [Message("pong"), Message(deltas)]) as (frontend, session_id, _, _):
        frontend.run(session_id, "ping")
        started = time.monotonic()
        frontend.call("session/prompt", sessionId=session_id, text="go")
        events = [message["params"]["event"] for message in frontend.until_run_end()]
        elapsed = time.monotonic() - started
    assert "".join(e["text"] for e in events if e["type"] == "text_delta") == "".join(deltas)
    return {f"Relay {DELTAS:,} deltas (ms)": elapsed * 1000}


def checkpoint(agentd: Path) -> Sample:
    """From a reply with a tool call to the tool's start, which is spent on a checkpoint."""
    runs = 6
    script = [Message(tool_calls=[ToolCall("bash", {"command": "true"})]), Message("pong")] * runs
    waits = []
    with session(agentd, script) as (frontend, session_id, model, _):
        project = Path(frontend.call("session/attach", sessionId=session_id)["cwd"])
        (project / ".gitignore").write_text("*.log\n/target\nnode_modules/\n*.py[co]\n")
        for number in range(FILES):
            file = project / f"p{number // 1000}/m{number // 20 % 50}/f{number % 20}.txt"
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(f"file {number}\n" * 100)
        os.sync()
        for run in range(runs):
            for number in range(10):
                (project / f"p{number}/m0/f0.txt").write_text(f"run {run}\n")
            frontend.call("session/prompt", sessionId=session_id, text="go")
            times, saved = {}, 0
            for message in frontend.until_run_end():
                event = message["params"]["event"]
                times[event["type"]] = time.monotonic()
                saved += event.get("entry", {}).get("customType") == "agentd.checkpoint"
            assert saved == 2
            waits.append((times["tool_start"] - model.requests[-2].replied) * 1000)
    return {
        f"First checkpoint of {FILES:,} files (ms)": waits[0],
        "A later one, with 10 files changed (ms)": median(waits[1:]),
    }


def search(agentd: Path) -> Sample:
    """A whole tool turn against ripgrep, in turn on one tree that is in the page cache."""
    patterns, pairs = [r"needle_\d+", r"\w+_missing"], 7
    calls = [ToolCall("search_content", {"pattern": pattern}) for pattern in patterns]
    script = [
        reply for call in calls * pairs for reply in (Message(tool_calls=[call]), Message("pong"))
    ]
    ours: dict[str, list[float]] = {pattern: [] for pattern in patterns}
    theirs: dict[str, list[float]] = {pattern: [] for pattern in patterns}
    with session(agentd, script) as (frontend, session_id, model, _):
        project = Path(frontend.call("session/attach", sessionId=session_id)["cwd"])
        (project.parent / "home/settings.json").write_text('{"checkpoints": {"enabled": false}}')
        frontend.call("session/configure", sessionId=session_id, tools=["search"])
        for number in range(FILES):
            file = project / f"p{number // 1000}/m{number // 20 % 50}/f{number % 20}.txt"
            file.parent.mkdir(parents=True, exist_ok=True)
            rare = f"needle_{number}\n" if number % 1000 == 0 else ""
            file.write_text(f"let value_{number} = compute(input, {number});\n" * 200 + rare)
        os.sync()
        for pattern in patterns * pairs:
            frontend.run(session_id, "go")
            ours[pattern].append(model.requests[-1].received - model.requests[-2].replied)
            started = time.monotonic()
            found = subprocess.run(
                ["rg", "-n", "--hidden", pattern, "."], cwd=project, capture_output=True
            )
            theirs[pattern].append(time.monotonic() - started)
            sent = model.requests[-1].json["messages"][-1]["content"]
            assert sent.count("needle") == found.stdout.count(b"needle")
    total = [sum(map(median, times.values())) * 1000 / len(patterns) for times in (ours, theirs)]
    return {f"Search {FILES:,} files (ms)": total[0], "The same with ripgrep (ms)": total[1]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("agentd", type=Path, help="a release build of agentd")
    parser.add_argument("--repeats", type=int, default=5)
    args = parser.parse_args()
    if not shutil.which("rg"):
        parser.error("install ripgrep, which the search is compared with")
    print(f"| Median of {args.repeats} | |\n|---|---:|")
    for workload in (start, loop, relay, checkpoint, search):
        samples = [workload(args.agentd.resolve()) for _ in range(args.repeats)]
        for label in samples[0]:
            print(f"| {label} | {median(sample[label] for sample in samples):.1f} |")


if __name__ == "__main__":
    main()
