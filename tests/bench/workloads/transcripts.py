"""The made-up content that workloads script, and store as Pi's session files."""

from __future__ import annotations

from collections.abc import Iterator

from agents import PROVIDER
from mock_model import MODEL_ID, Json, compact

STORED_HEADER = {
    "type": "session",
    "version": 3,
    "id": "01900000-0000-7000-8000-000000000001",
    "timestamp": "2025-01-01T00:00:00.000Z",
}
STORED_SUMMARY = "Summary of the earlier work."
STORED_ANSWER = 'The "check" passed, and nothing else needs to change.\n' * 10
KEPT_EXCHANGES = 10


def loop_step(turn: int) -> tuple[str, str]:
    """A command that differs on each turn, and the 2,000 bytes it prints."""
    line = f"turn {turn:03} line %02d the quick brown fox jumps over"
    return f"printf '{line}.\\n' {{1..40}}", "".join(f"{line % n}.\n" for n in range(1, 41))


def words(count: int) -> list[str]:
    """The deltas of a long reply."""
    return [*(f"w{n % 1000:03}" + (" " if n % 16 else "\n") for n in range(1, count)), "done."]


def stored_step(number: int) -> tuple[str, str, str]:
    """The question of a stored exchange, its command and the output."""
    return f"Task {number}: run the check.", *loop_step(number % 1000)


def stored_exchange(number: int) -> list[Json]:
    """A question, a tool call, its result and an answer: about 4 KB as session entries."""

    def text(value: str) -> list[Json]:
        return [{"type": "text", "text": value}]

    kinds = {"input": 0, "output": 0, "cacheRead": 0, "cacheWrite": 0}
    usage = {**kinds, "input": 900, "output": 100, "totalTokens": 1000}
    assistant = {
        "role": "assistant",
        "api": "openai-completions",
        "provider": PROVIDER,
        "model": MODEL_ID,
        "usage": {**usage, "cost": {**kinds, "total": 0}},
    }
    call_id = f"stored_{number}"
    question, command, output = stored_step(number)
    call = {"type": "toolCall", "id": call_id, "name": "bash", "arguments": {"command": command}}
    result = {"role": "toolResult", "toolCallId": call_id, "toolName": "bash", "isError": False}
    return [
        {"role": "user", "content": text(question)},
        {**assistant, "content": [call], "stopReason": "toolUse"},
        {**result, "content": text(output)},
        {**assistant, "content": text(STORED_ANSWER), "stopReason": "stop"},
    ]


def stored_entries(exchanges: int) -> Iterator[bytes]:
    """The lines of a session. A long one was compacted shortly before its end."""
    written = 0

    def line(kind: str, **fields: object) -> bytes:
        nonlocal written
        parent = f"{written - 1:08x}" if written else None
        entry = {"type": kind, "id": f"{written:08x}", "parentId": parent}
        written += 1
        return f"{compact({**entry, 'timestamp': STORED_HEADER['timestamp'], **fields})}\n".encode()

    yield line("model_change", provider=PROVIDER, modelId=MODEL_ID)
    yield line("thinking_level_change", thinkingLevel="off")
    yield line("session_info", name="Long session")
    first_kept = ""
    for number in range(exchanges):
        if number == exchanges - KEPT_EXCHANGES:
            first_kept = f"{written:08x}"
        if first_kept and number == exchanges - KEPT_EXCHANGES // 2:
            yield line(
                "compaction",
                summary=STORED_SUMMARY,
                firstKeptEntryId=first_kept,
                tokensBefore=900_000,
            )
        for message in stored_exchange(number):
            yield line("message", message={**message, "timestamp": 1_735_689_600_000})
