"""One long conversation, stored in the way that each agent stores its own.

It has a question, a command, its output and an answer for each exchange. A summary stands for all
but the last `KEPT_EXCHANGES`. For Codex and OpenCode it is added to a session that they have
just written, so that the rest of their records is their own.
"""

from __future__ import annotations

import contextlib
import functools
import json
import os
import sqlite3
import uuid
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from agents import PROVIDER, Agent, Codex, OpenCode, PiFormatAgent
from mock_model import MODEL_ID, SIDE_TEXT, Json, compact
from sample import Failure, Scratch, require

from .transcripts import (
    KEPT_EXCHANGES,
    STORED_ANSWER,
    STORED_HEADER,
    STORED_SUMMARY,
    stored_entries,
    stored_step,
)


@dataclass(frozen=True)
class Stored:
    session: str
    file: Path


@functools.singledispatch
def store_long_session(agent: Agent, scratch: Scratch, short: str, exchanges: int) -> Stored:
    """`short` is the id of the one session in the home, which has answered once."""
    raise Failure(f"the benchmark cannot store a session for {agent.name}")


@store_long_session.register
def _as_pi_file(agent: PiFormatAgent, scratch: Scratch, short: str, exchanges: int) -> Stored:
    file = agent.store_session(scratch, STORED_HEADER, stored_entries(exchanges))
    return Stored(str(STORED_HEADER["id"]), file)


@store_long_session.register
def _as_codex_rollout(agent: Codex, scratch: Scratch, short: str, exchanges: int) -> Stored:
    """Codex compacts the short session, and a copy of that turn follows the older exchanges."""
    files = list(scratch.home.glob(f".codex/sessions/*/*/*/rollout-*-{short}.jsonl"))
    require(len(files) == 1, f"{len(files)} rollout files instead of one")
    before = files[0].read_text()
    with agent.launch(scratch) as client:
        client.initialize()
        client.resume_session(short)
        turn = client.compact(short)
    added = files[0].read_text().removeprefix(before)
    added = added.replace(turn, str(uuid.uuid4())).replace(SIDE_TEXT, STORED_SUMMARY)
    compaction = [json.loads(line) for line in added.splitlines()]

    def records() -> Iterator[Json]:
        for number in range(exchanges):
            if number == exchanges - KEPT_EXCHANGES:
                yield from compaction
            yield from _codex_exchange(agent, number)

    last = compaction[-1]
    with files[0].open("a") as file:
        for ordinal, record in enumerate(records(), last["ordinal"] + 1):
            line = {"timestamp": last["timestamp"], "ordinal": 0} | record | {"ordinal": ordinal}
            file.write(f"{compact(line)}\n")
    os.sync()
    return Stored(short, files[0])


def _codex_exchange(agent: Codex, number: int) -> Iterator[Json]:
    """Without the events and token counts that Codex adds, which would triple its file."""

    def message(role: str, kind: str, text: str) -> Json:
        return {"type": "message", "role": role, "content": [{"type": kind, "text": text}]}

    question, command, output = stored_step(number)
    call = agent.shell_call(command)
    turn = {"turn_id": str(uuid.UUID(int=number))}
    call_id = {"call_id": f"stored_{number}"}
    items = [
        message("user", "input_text", question),
        {"type": "function_call", "name": call.name, "arguments": call.encoded_arguments} | call_id,
        {"type": "function_call_output", "output": output} | call_id,
        message("assistant", "output_text", STORED_ANSWER),
    ]
    yield {"type": "event_msg", "payload": {"type": "task_started"} | turn}
    for item in items:
        yield {"type": "response_item", "payload": item}
    yield {"type": "event_msg", "payload": {"type": "task_complete"} | turn}


@store_long_session.register
def _as_opencode_rows(agent: OpenCode, scratch: Scratch, short: str, exchanges: int) -> Stored:
    """Straight into its database, as `opencode session import` fails at this size."""

    def rows(after: int) -> Iterator[tuple[object, ...]]:
        for number, message in enumerate(_opencode_messages(agent, exchanges), after + 1):
            kind = message.pop("type")
            yield f"msg_{number:026}", short, kind, number, compact(message)

    file = scratch.home / ".local/share/opencode/opencode.db"
    try:
        with contextlib.closing(sqlite3.connect(file)) as database, database:
            query = "SELECT seq FROM event_sequence WHERE aggregate_id = ?"
            (last,) = database.execute(query, [short]).fetchone()
            added = database.executemany(
                "INSERT INTO session_message (id, session_id, type, seq, data, time_created,"
                " time_updated) VALUES (?, ?, ?, ?, ?, 1, 1)",
                rows(last),
            ).rowcount
            query = "UPDATE event_sequence SET seq = ? WHERE aggregate_id = ?"
            database.execute(query, [last + added, short])
    except sqlite3.Error as error:
        raise Failure(f"storing a session in {file}: {error}") from None
    os.sync()
    return Stored(short, file)


def _opencode_messages(agent: OpenCode, exchanges: int) -> Iterator[Json]:
    for number in range(exchanges):
        if number == exchanges - KEPT_EXCHANGES:
            summary = {"status": "completed", "reason": "manual", "summary": STORED_SUMMARY}
            yield {"type": "compaction", "time": {"created": 1}, **summary}
        yield from _opencode_exchange(agent, number)


def _opencode_exchange(agent: OpenCode, number: int) -> list[Json]:
    question, command, output = stored_step(number)
    call = agent.shell_call(command)
    time = {"created": 1, "completed": 1}
    model = {"id": MODEL_ID, "providerID": PROVIDER}
    assistant = {"type": "assistant", "agent": "build", "model": model, "time": time}
    result = [{"type": "text", "text": output}]
    state = {"status": "completed", "input": call.arguments, "content": result}
    tool = {"type": "tool", "id": f"stored_{number}", "name": call.name, "state": state}
    return [
        {"type": "user", "text": question, "files": [], "time": {"created": 1}},
        {**assistant, "content": [tool | {"time": time}], "finish": "tool-calls"},
        {**assistant, "content": [{"type": "text", "text": STORED_ANSWER}], "finish": "stop"},
    ]
