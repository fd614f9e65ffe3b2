"""Each workload that has a size, at ten times that size, and how much its figures grow."""

from __future__ import annotations

import functools
import ssl
from collections.abc import Callable, Sequence

from agents import Agentd
from mock_model import MockModel, Reply, Request
from sample import Sample, Scratch

from . import compared
from .workload import Workload

SCALE = 10


def tenfold(
    run: Callable[[Agentd, Scratch, int], Sample], title: str, labels: dict[str, str]
) -> Workload:
    """A sample runs both sizes back to back, as a machine's speed drifts."""

    def both(agent: Agentd, scratch: Scratch) -> Sample:
        samples = []
        for scale in (1, SCALE):
            (root := scratch.root / str(scale)).mkdir()
            samples.append(run(agent, Scratch(root).create(), scale))
        small, large = samples
        return large | {f"{key}_ratio": large[key] / small[key] for key in labels}

    rows: dict[str, str] = {}
    for key, label in labels.items():
        rows |= {key: label, f"{key}_ratio": "… as a multiple of the 1× run's"}
    return Workload(both, title, rows, Agentd)


def forgetful_model(script: Sequence[Reply], tls: ssl.SSLContext | None) -> MockModel:
    """Keeps only the last body. Each holds the whole history, so all would take over 4 GB."""

    def forget(request: Request) -> None:
        if len(model.requests) < len(script) or request is not model.requests[-1]:
            request.body = b""

    model = MockModel(script, tls, observer=forget)
    return model


WORKLOADS = {
    "loop10": tenfold(
        functools.partial(compared.loop, server=forgetful_model),
        f"{compared.LOOP_TURNS * SCALE:,}-turn shell loop",
        {
            "gaps_s": "All gaps (s)",
            "last_gap_ms": f"Gap per turn, last {compared.LOOP_WINDOW} (ms)",
            "sent_mb": "Sent to the model (MB)",
            "peak_rss_mib": "Peak RSS (MiB)",
        },
    ),
    "relay10": tenfold(
        compared.relay,
        f"Relay {compared.RELAY_DELTAS * SCALE:,} deltas",
        {"wall_ms": "Wall (ms)", "peak_rss_mib": "Peak RSS (MiB)"},
    ),
    "sessions10": tenfold(
        compared.sessions,
        f"{compared.SESSIONS * SCALE} live sessions",
        {"wall_ms": "Open each and get an answer (ms)", "pss_mib": "Total PSS (MiB)"},
    ),
    "resume10": tenfold(
        compared.resume,
        f"Resume {compared.STORED_ENTRIES * SCALE:,} entries",
        compared.WORKLOADS["resume"].labels | {"answer_ms": "Spawn to finished answer (ms)"},
    ),
}
