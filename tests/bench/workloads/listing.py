"""`session/list` over many stored sessions."""

from __future__ import annotations

import os
import time
from collections.abc import Iterable
from pathlib import Path

from agents import Agentd
from mock_model import Json, compact
from native import Standalone, StdioClient
from sample import Sample, Scratch, ms, require

from .transcripts import STORED_HEADER, stored_entries
from .workload import Workload, serving

SESSIONS = 10_000
PROJECTS = 100
EXCHANGES = 5  # About 20 KB.
DEFAULT_PAGE = 100
LARGEST_PAGE = 1000


def listing(agent: Agentd, scratch: Scratch) -> Sample:
    stored = store_sessions(agent, scratch)
    latest_first = list(reversed(stored))
    sample: Sample = {}
    with serving(agent, scratch, []):
        for name, page, wanted in [
            ("first", DEFAULT_PAGE, latest_first[:DEFAULT_PAGE]),
            ("all", LARGEST_PAGE, latest_first),
        ]:
            drop_from_page_cache(stored.values())
            with Standalone(agent.binary).launch(scratch) as client:
                client.initialize()
                for state in ("cold", "warm"):
                    sample[f"{name}_{state}_ms"] = list_ms(client, page, wanted)
                sample[f"{name}_peak_rss_mib"] = client.tree.peak_rss_mib()
                if name == "all":
                    sample["small_pages_ms"] = list_ms(client, DEFAULT_PAGE, wanted)
    return sample


def store_sessions(agent: Agentd, scratch: Scratch) -> dict[str, Path]:
    """The files by session id, the oldest first."""
    entries, stored = b"".join(stored_entries(EXCHANGES)), {}
    for number in range(SESSIONS):
        session = f"01900000-0000-7000-8000-{number:012}"
        cwd = scratch.project / str(number % PROJECTS)
        header = {**STORED_HEADER, "id": session, "cwd": str(cwd)}
        stored[session] = path = agent.session_path(scratch, header, cwd)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(f"{compact(header)}\n".encode() + entries)
        os.utime(path, (1_735_689_600 + number,) * 2)
    os.sync()  # Only clean pages can be dropped.
    return stored


def drop_from_page_cache(paths: Iterable[Path]) -> None:
    """Their content only: dropping names and inodes takes root, and slows the whole machine."""
    for path in paths:
        with path.open("rb") as file:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def list_ms(client: StdioClient, page: int, wanted: list[str]) -> float:
    listed: list[Json] = []
    params: Json = {"limit": page}
    started = time.monotonic()
    for _ in range(len(wanted) // page):
        reply = client.call("session/list", params)
        listed += reply["sessions"]
        params["cursor"] = reply.get("nextCursor")
    elapsed = time.monotonic() - started
    require(
        [each["sessionId"] for each in listed] == wanted, "sessions are missing or out of order"
    )
    require(all(each["preview"].startswith("Task 0:") for each in listed), "a preview is wrong")
    return ms(elapsed)


WORKLOADS = {
    "list": Workload(
        listing,
        f"List {SESSIONS:,} stored sessions",
        {
            "first_cold_ms": f"The latest {DEFAULT_PAGE}, cold (ms)",
            "first_warm_ms": f"The latest {DEFAULT_PAGE}, warm (ms)",
            "first_peak_rss_mib": "Peak RSS for those (MiB)",
            "all_cold_ms": f"All in pages of {LARGEST_PAGE:,}, cold (ms)",
            "all_warm_ms": f"All in pages of {LARGEST_PAGE:,}, warm (ms)",
            "all_peak_rss_mib": "Peak RSS for those (MiB)",
            "small_pages_ms": f"All in pages of {DEFAULT_PAGE}, warm (ms)",
        },
        Agentd,
    ),
}
