"""The workloads that the peers run too. None may know which agent it measures."""

from __future__ import annotations

import contextlib
import functools
import os
import time
from statistics import median

from agents import Agent
from mock_model import Message, MockModel, Request, compact
from sample import Sample, Scratch, ms, require

from clients import Client

from .long_sessions import store_long_session
from .transcripts import KEPT_EXCHANGES, STORED_SUMMARY, loop_step, stored_step, words
from .workload import (
    ANSWER,
    IDLE_S,
    QUESTION,
    Server,
    Workload,
    ask,
    content_text,
    gaps_ms,
    messages,
    open_session,
    require_outputs,
    serving,
)

LOOP_TURNS = 200
LOOP_WINDOW = 20
RELAY_DELTAS = 20_000
SESSIONS = 50
SESSION_PROCESSES = 10  # For agents that need a process per session.
STORED_ENTRIES = 50_000


def fixed_prompt(request: Request) -> Sample:
    """Size up what the harness adds to the question: all other text, and the tool definitions."""
    text = request.json.get("instructions") or ""
    text += "".join(content_text(message.get("content")) for message in messages(request))
    require(QUESTION in text, "the first request does not hold the question")
    require(request.json.get("tools"), "the first request defines no tools")
    system = len(text.encode()) - len(QUESTION)
    tools = len(compact(request.json["tools"]).encode())
    return {"system_bytes": system, "tool_bytes": tools, "tokens": (system + tools) / 4}


def start(agent: Agent, scratch: Scratch) -> Sample:
    """Launch twice: in an empty home, then again with whatever the first launch set up."""
    sample: Sample = {}
    with serving(agent, scratch, [Message(ANSWER)] * 2) as model:
        for launch in ("first", "second"):
            with agent.launch(scratch) as client:
                client.initialize()
                sample[f"{launch}_reply_ms"] = ms(time.monotonic() - client.spawned)
                turn = ask(client, client.new_session())
                sample[f"{launch}_answer_ms"] = ms(turn.finished - client.spawned)
                if launch == "second":
                    time.sleep(IDLE_S)
                    sample["idle_pss_mib"] = client.tree.pss_mib()
                    sample["idle_anonymous_mib"] = client.tree.anonymous_mib()
    if scratch.instruction:
        is_told = scratch.instruction.encode() in model.requests[0].body
        require(is_told, "the first request lacks the project's AGENTS.md")
    return sample | fixed_prompt(model.requests[0])


def bare_spawn_ms(command: str, scratch: Scratch) -> float:
    """With no `subprocess`, whose own work would be taken off every agent's turn."""
    env = scratch.environment()
    argv = [env["SHELL"], "-c", command]
    reading, writing = os.pipe()
    with open(reading, "rb", buffering=0) as output:
        started = time.monotonic()
        pid = os.posix_spawn(argv[0], argv, env, file_actions=[(os.POSIX_SPAWN_DUP2, writing, 1)])
        os.close(writing)
        output.readall()
        _, status = os.waitpid(pid, 0)
        took = time.monotonic() - started
    require(status == 0, f"`{command}` failed in a bare shell")
    return ms(took)


def loop(
    agent: Agent,
    scratch: Scratch,
    scale: int = 1,
    server: Server = MockModel,
) -> Sample:
    commands, outputs = zip(*map(loop_step, range(LOOP_TURNS * scale)), strict=True)
    script = [Message(tool_calls=[agent.shell_call(command)]) for command in commands]
    with (
        serving(agent, scratch, [*script, Message(ANSWER)], server) as model,
        agent.launch(scratch) as client,
    ):
        session = open_session(client)
        cpu_before = client.tree.cpu_seconds()
        turn = ask(client, session)
        cpu = client.tree.cpu_seconds() - cpu_before
        peak = client.tree.peak_rss_mib()

    require_outputs(model.requests[-1], outputs)
    gaps = gaps_ms(model.requests)
    return {
        "first_gap_ms": median(gaps[:LOOP_WINDOW]),
        "last_gap_ms": median(gaps[-LOOP_WINDOW:]),
        "floor_ms": median(bare_spawn_ms(command, scratch) for command in commands),
        "wall_s": turn.finished - turn.started,
        "cpu_s": cpu,
        "gaps_s": sum(gaps) / 1000,
        "sent_mb": sum(
            int(request.headers.get("content-length", request.size)) for request in model.requests
        )
        / 1e6,
        "peak_rss_mib": peak,
    }


def relay(agent: Agent, scratch: Scratch, scale: int = 1) -> Sample:
    """Stream the long reply as the second answer, so that lazy start-up work is not counted."""
    deltas = words(RELAY_DELTAS * scale)
    with (
        serving(agent, scratch, [Message(ANSWER), Message(deltas)]) as model,
        agent.launch(scratch) as client,
    ):
        session = open_session(client)
        ask(client, session)
        cpu_before = client.tree.cpu_seconds()
        turn = ask(client, session, "".join(deltas))
        sample = {
            "wall_ms": ms(turn.finished - turn.started),
            "cpu_ms": ms(client.tree.cpu_seconds() - cpu_before),
            "client_kib": turn.bytes_received / 1024,
            "peak_rss_mib": client.tree.peak_rss_mib(),
        }
    return sample | {"server_ms": ms(model.requests[-1].sending_cpu_s)}


def sessions(agent: Agent, scratch: Scratch, scale: int = 1, with_command: bool = False) -> Sample:
    """With a command, each session has also started whatever helpers its tools need."""
    count = (SESSION_PROCESSES if agent.one_session_per_process else SESSIONS) * scale
    command, output = loop_step(0)
    run = [Message(ANSWER)]
    if with_command:
        run.insert(0, Message(tool_calls=[agent.shell_call(command)]))
    with serving(agent, scratch, run * count) as model, contextlib.ExitStack() as stack:
        clients: list[Client] = []
        opened = set()
        for _ in range(count):
            if agent.one_session_per_process or not clients:
                clients.append(stack.enter_context(agent.launch(scratch)))
                clients[-1].initialize()
            opened.add(session := clients[-1].new_session())
            ask(clients[-1], session)
            if with_command:
                require_outputs(model.requests[-1], [output])
        wall = time.monotonic() - clients[0].spawned
        require(len(opened) == count, f"{len(opened)} distinct sessions instead of {count}")
        time.sleep(IDLE_S)
        everything = clients[0].tree
        return {
            "sessions": count,
            "processes": everything.running(),
            "pss_mib": everything.pss_mib(),
            "wall_ms": ms(wall),
        }


def resume(agent: Agent, scratch: Scratch, scale: int = 1) -> Sample:
    """Resume twice, and report the second time.

    The first lets an agent bring its indexes up to date, as they are for a session that it wrote
    itself. Its figures are only in the JSON, with the prefix `first_`.
    """
    exchanges = (STORED_ENTRIES * scale - 4) // 4  # Four entries each; four more are no messages.
    with serving(agent, scratch, [Message(ANSWER)] * 3) as model:
        with agent.launch(scratch) as client:  # Nobody resumes in a home that was never used.
            ask(client, short := open_session(client))
        stored = store_long_session(agent, scratch, short, exchanges)
        sample = {"file_mb": stored.file.stat().st_size / 1e6}
        for prefix in ("first_", ""):
            with agent.launch_to_resume(scratch, stored.file) as client:
                client.initialize()
                client.resume_session(stored.session)
                turn = ask(client, stored.session)
                sample |= {
                    f"{prefix}request_ms": ms(model.requests[-1].received - client.spawned),
                    f"{prefix}answer_ms": ms(turn.finished - client.spawned),
                    f"{prefix}peak_rss_mib": client.tree.peak_rss_mib(),
                }
            require_compacted(model.requests[-1], exchanges)
    return sample


def require_compacted(request: Request, exchanges: int) -> None:
    first_kept = exchanges - KEPT_EXCHANGES
    require(STORED_SUMMARY.encode() in request.body, "the request lacks the compaction summary")
    kept = [stored_step(number) for number in range(first_kept, exchanges)]
    for question, _, _ in kept:
        require(question.encode() in request.body, f"the request lacks `{question}`")
    require_outputs(request, [output for _, _, output in kept])
    dropped, _, _ = stored_step(first_kept - 1)
    require(dropped.encode() not in request.body, "the request holds compacted history")


SESSIONS_LABELS = {
    "sessions": "Sessions",
    "processes": "Processes, with helpers",
    "pss_mib": "Total PSS (MiB)",
}

WORKLOADS = {
    "start": Workload(
        start,
        "Start and answer once",
        {
            "first_reply_ms": "Spawn to protocol reply, empty home (ms)",
            "first_answer_ms": "Spawn to finished answer, empty home (ms)",
            "second_reply_ms": "Spawn to protocol reply, second launch (ms)",
            "second_answer_ms": "Spawn to finished answer, second launch (ms)",
            "idle_pss_mib": f"PSS {IDLE_S:g} s after the answer (MiB)",
            "idle_anonymous_mib": "Of that, anonymous memory (MiB)",
            "system_bytes": "System prompt (bytes)",
            "tool_bytes": "Tool definitions (bytes)",
            "tokens": "Fixed prompt (tokens, as bytes/4)",
        },
    ),
    "loop": Workload(
        loop,
        f"{LOOP_TURNS}-turn shell loop",
        {
            "first_gap_ms": f"Gap per turn, first {LOOP_WINDOW} (ms)",
            "last_gap_ms": f"Gap per turn, last {LOOP_WINDOW} (ms)",
            "floor_ms": "Floor: bare `bash -c` (ms)",
            "wall_s": "Wall (s)",
            "cpu_s": "CPU, including the shells (s)",
        },
    ),
    "relay": Workload(
        relay,
        f"Relay {RELAY_DELTAS:,} deltas",
        {
            "wall_ms": "Wall (ms)",
            "cpu_ms": "CPU (ms)",
            "server_ms": "The model server's CPU (ms)",
            "client_kib": "Sent to the client (KiB)",
        },
    ),
    "sessions": Workload(sessions, "Live sessions", SESSIONS_LABELS),
    "sessions-shell": Workload(
        functools.partial(sessions, with_command=True),
        "Live sessions that have each run a command",
        SESSIONS_LABELS,
    ),
    "resume": Workload(
        resume,
        f"Resume {STORED_ENTRIES:,} entries",
        {
            "file_mb": "Session file or database (MB)",
            "request_ms": "Spawn to model request (ms)",
            "peak_rss_mib": "Peak RSS (MiB)",
        },
    ),
}
