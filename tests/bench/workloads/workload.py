"""What a workload is, and the steps that all of them take."""

from __future__ import annotations

import contextlib
import itertools
import ssl
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from agents import Agent
from mock_model import Json, MockModel, Reply, Request
from sample import Sample, Scratch, ms, require

from clients import Client, Turn

QUESTION = "Reply with one word."
ANSWER = "pong"
IDLE_S = 1.0

Server = Callable[[Sequence[Reply], ssl.SSLContext | None], MockModel]


@dataclass(frozen=True)
class Workload:
    run: Callable[[Any, Scratch], Sample]  # It is only given an agent of the class `needs`.
    title: str
    labels: dict[str, str]  # Table row for each key of a sample.
    needs: type[object] = Agent

    def applies_to(self, agent: Agent) -> bool:
        return isinstance(agent, self.needs)


@contextlib.contextmanager
def serving(
    agent: Agent,
    scratch: Scratch,
    script: Sequence[Reply],
    server: Server = MockModel,
) -> Iterator[MockModel]:
    """Point the agent at `script`, and check afterwards that it made one request per reply."""
    with server(script, scratch.authority.server if scratch.authority else None) as model:
        agent.configure(scratch, model.base_url)
        yield model
        made = len(model.requests)
        require(made == len(script), f"{made} model requests instead of {len(script)}")


def ask(client: Client, session: str, expected: str = ANSWER) -> Turn:
    """Prompt once, and check that the client was streamed exactly the scripted text."""
    turn = client.prompt(session, QUESTION)
    require(
        turn.text == expected,
        f"streamed {len(turn.text)} characters ({turn.text[:40]!r}) "
        f"instead of {len(expected)} ({expected[:40]!r})",
    )
    return turn


def open_session(client: Client) -> str:
    client.initialize()
    return client.new_session()


def content_text(content: str | list[Json] | None) -> str:
    if isinstance(content, list):
        return "".join(part.get("text", "") for part in content)
    return content or ""


def messages(request: Request) -> list[Json]:
    """The conversation in a Chat Completions or Responses request."""
    return list(request.json.get("messages") or request.json["input"])


def require_outputs(request: Request, outputs: Sequence[str]) -> None:
    """Compaction, pruning, truncation or a skipped call would each lose some of this output."""
    results = [
        content_text(message.get("content") or message.get("output"))
        for message in messages(request)
        if message.get("role") == "tool" or message.get("type") == "function_call_output"
    ]
    intact = sum(out.strip() in result for out, result in zip(outputs, results, strict=False))
    require(
        intact == len(outputs), f"the last request holds {intact} of {len(outputs)} tool outputs"
    )


def gaps_ms(requests: Sequence[Request]) -> list[float]:
    """From the last byte of each reply to the last byte of the next request."""
    return [ms(b.received - a.replied) for a, b in itertools.pairwise(requests)]
