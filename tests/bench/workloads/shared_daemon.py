"""The shared daemon: the way to it through `agentd stdio`, and crowds on its socket."""

from __future__ import annotations

import contextlib
import ssl
import threading
import time
from collections.abc import Iterator, Sequence

from agents import Agentd
from mock_model import Message, MockModel, Reply, Request
from native import Bridged, Connection, streamed_texts, wait_for_run_ends
from process_tree import ProcessTree
from sample import Sample, Scratch, ms, require

from . import compared
from .transcripts import words
from .workload import ANSWER, IDLE_S, QUESTION, Workload, ask, open_session, serving

FRONTENDS = 100
SESSIONS = 1000
STREAMS = 200
STREAM_DELTAS = 1000
GATHER_TIMEOUT_S = 30


def bridge_start(agent: Agentd, scratch: Scratch) -> Sample:
    bridged = Bridged(agent.binary)
    with serving(agent, scratch, [Message(ANSWER)] * 2), bridged.launch(scratch) as cold:
        sample = {"cold_ms": ms(ask(cold, open_session(cold)).finished - cold.spawned)}
        time.sleep(IDLE_S)
        sample["idle_pss_mib"] = cold.tree.pss_mib()
        with bridged.launch(scratch) as warm:
            sample["warm_ms"] = ms(ask(warm, open_session(warm)).finished - warm.spawned)
            require(warm.daemon_pid == cold.daemon_pid, "the bridges did not share a daemon")
    return sample


def bridge_loop(agent: Agentd, scratch: Scratch) -> Sample:
    return compared.loop(Bridged(agent.binary), scratch)


def bridge_relay(agent: Agentd, scratch: Scratch) -> Sample:
    return compared.relay(Bridged(agent.binary), scratch)


@contextlib.contextmanager
def crowd(
    agent: Agentd, scratch: Scratch, size: int
) -> Iterator[tuple[ProcessTree, list[Connection]]]:
    """A shared daemon, and `size` connections to it."""
    bridged = Bridged(agent.binary)
    with bridged.launch(scratch) as starter, contextlib.ExitStack() as stack:
        starter.initialize()
        connections = [
            stack.enter_context(Connection(bridged.socket(scratch))) for _ in range(size)
        ]
        yield ProcessTree(starter.daemon_pid), connections


def answer_once(session: str, connections: Sequence[Connection]) -> None:
    """Attach the connections, and have the session answer, so that its file and state exist."""
    for connection in connections:
        connection.call("session/attach", sessionId=session)
    connections[0].send("session/prompt", sessionId=session, text=QUESTION)
    wait_for_run_ends(connections)
    require(set(streamed_texts(connections)) == {ANSWER}, "a frontend lacks the first answer")
    for connection in connections:
        del connection.received[: connection.received.rfind(b"\n") + 1]


def frontends(agent: Agentd, scratch: Scratch) -> Sample:
    deltas = words(compared.RELAY_DELTAS)
    with (
        serving(agent, scratch, [Message(ANSWER), Message(deltas)]),
        crowd(agent, scratch, FRONTENDS) as (daemon, connections),
    ):
        session = connections[0].call("session/create", cwd=str(scratch.project))["sessionId"]
        answer_once(session, connections)
        sample = {"idle_pss_mib": daemon.pss_mib()}
        cpu_before, started = daemon.cpu_seconds(), time.monotonic()
        connections[0].send("session/prompt", sessionId=session, text=QUESTION)
        sample["wall_ms"] = ms(wait_for_run_ends(connections)[-1] - started)
        sample["cpu_ms"] = ms(daemon.cpu_seconds() - cpu_before)
        sample["peak_rss_mib"] = daemon.peak_rss_mib()
    whole = streamed_texts(connections).count("".join(deltas))
    require(whole == FRONTENDS, f"{whole} of {FRONTENDS} frontends got exactly the scripted text")
    return sample | {"client_mib": sum(len(each.received) for each in connections) / 2**20}


class GatheringModel(MockModel):
    """Holds the last `STREAMS` replies until all are asked for, so that they do run at once."""

    def __init__(self, script: Sequence[Reply], tls: ssl.SSLContext | None) -> None:
        super().__init__(script, tls)
        self._listener.listen(STREAMS)  # A connection past the backlog would wait for a second.
        self._gathered = threading.Event()
        self._total = len(script)

    def _route(self, request: Request) -> bytes:
        reply = super()._route(request)
        if len(self.requests) >= self._total:
            self._gathered.set()
        elif len(self.requests) > self._total - STREAMS:
            self._gathered.wait(GATHER_TIMEOUT_S)
        return reply


def streams(agent: Agentd, scratch: Scratch) -> Sample:
    """Each of `STREAMS` frontends keeps some sessions loaded, and prompts one of them."""
    replies = [[f"reply {number} ", *words(STREAM_DELTAS - 1)] for number in range(STREAMS)]
    script = [*[Message(ANSWER)] * SESSIONS, *map(Message, replies)]
    with (
        serving(agent, scratch, script, GatheringModel) as model,
        crowd(agent, scratch, STREAMS) as (daemon, connections),
    ):
        sessions, started = [], time.monotonic()
        for connection in connections * (SESSIONS // STREAMS):
            sessions.append(
                connection.call("session/create", cwd=str(scratch.project))["sessionId"]
            )
            answer_once(sessions[-1], [connection])
        sample = {"open_ms": ms(time.monotonic() - started) / SESSIONS}
        time.sleep(IDLE_S)
        sample["idle_pss_mib"] = daemon.pss_mib()

        cpu_before, started = daemon.cpu_seconds(), time.monotonic()
        for connection, session in zip(connections, sessions, strict=False):
            connection.send("session/prompt", sessionId=session, text=f"Stream to {session}")
        sample["wall_ms"] = ms(wait_for_run_ends(connections)[-1] - started)
        sample["cpu_ms"] = ms(daemon.cpu_seconds() - cpu_before)
        sample["peak_rss_mib"] = daemon.peak_rss_mib()
        texts = dict(zip(sessions, streamed_texts(connections), strict=False))
        loaded = len(connections[0].call("daemon/status")["sessions"])

    require(loaded == SESSIONS, f"{loaded} sessions are loaded instead of {SESSIONS}")
    requests = model.requests[SESSIONS:]
    gathered = max(request.received for request in requests)
    require(gathered <= min(request.replied for request in requests), "the runs were not at once")
    for request, reply in zip(requests, replies, strict=True):
        session = request.body.partition(b"Stream to ")[2].partition(b'"')[0].decode()
        require(texts[session] == "".join(reply), f"session {session} did not stream its own reply")
    return sample | {"requests_ms": ms(gathered - started)}


WORKLOADS = {
    "bridge-start": Workload(
        bridge_start,
        "Start through the shared daemon",
        {
            "cold_ms": "Spawn of `agentd stdio` to finished answer, no daemon yet (ms)",
            "warm_ms": "The same with the daemon running (ms)",
            "idle_pss_mib": "PSS of the daemon and one bridge (MiB)",
        },
        Agentd,
    ),
    "bridge-loop": Workload(
        bridge_loop, "The shell loop through it", compared.WORKLOADS["loop"].labels, Agentd
    ),
    "bridge-relay": Workload(
        bridge_relay, "The relay through it", compared.WORKLOADS["relay"].labels, Agentd
    ),
    "frontends": Workload(
        frontends,
        f"Relay {compared.RELAY_DELTAS:,} deltas to {FRONTENDS} frontends",
        {
            "wall_ms": "Until the last has everything (ms)",
            "cpu_ms": "Daemon's CPU (ms)",
            "client_mib": "Sent to all frontends (MiB)",
            "idle_pss_mib": "Daemon's PSS before (MiB)",
            "peak_rss_mib": "Daemon's peak RSS (MiB)",
        },
        Agentd,
    ),
    "streams": Workload(
        streams,
        f"{SESSIONS:,} live sessions, {STREAMS} streaming {STREAM_DELTAS:,} deltas at once",
        {
            "open_ms": "Open one and get an answer (ms)",
            "idle_pss_mib": "Daemon's PSS with all idle (MiB)",
            "requests_ms": "Prompts to the last model request (ms)",
            "wall_ms": "Prompts to the last run's end (ms)",
            "cpu_ms": "Daemon's CPU (ms)",
            "peak_rss_mib": "Daemon's peak RSS (MiB)",
        },
        Agentd,
    ),
}
