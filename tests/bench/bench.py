#!/usr/bin/env python3
"""Measure the overhead of coding-agent harnesses against a zero-latency scripted model.

Every sample gets a fresh process, model server and scratch home. The run happens in its own
network namespace, where only loopback is up. A workload whose checks fail reports no numbers,
and the exit status is then 1.

Agents have their update checks, telemetry, catalog fetches, plugin installs and approvals off.
agentd and Codex run commands in their sandboxes, and the others have none. No agent knows the
model's name, so each uses its generic prompt and tools.

The compared workloads run in two settings. In `plain` the project is an empty folder, and the
model server speaks HTTP. In `tls` the project is a git repository with uncommitted work, and the
server speaks HTTPS. The other workloads make their own projects, and use HTTP.
"""

from __future__ import annotations

import argparse
import fcntl
import json
import os
import shutil
import signal
import socket
import struct
import sys
from collections.abc import Sequence
from pathlib import Path

from agents import PEERS, Agent, Agentd
from report import as_json, markdown
from sampling import Cell, measure
from settings import PLAIN, SETTINGS
from targets import verdicts
from workloads import COMPARED, GROUPS, WORKLOADS


def isolate_network(already_unshared: bool) -> None:
    """Restart this program in a new network namespace, then bring up loopback there."""
    if not already_unshared:
        flags = "-n" if os.geteuid() == 0 else "-rn"
        os.execvp("unshare", ["unshare", flags, sys.executable, *sys.orig_argv[1:], "--unshared"])
    set_interface_flags, up = 0x8914, 0x1  # SIOCSIFFLAGS, IFF_UP
    with socket.socket() as handle:
        fcntl.ioctl(handle, set_interface_flags, struct.pack("16sH22x", b"lo", up))


def plan(workloads: Sequence[str], settings: Sequence[str], agents: Sequence[Agent]) -> list[Cell]:
    return [
        Cell(setting, name, agent)
        for name in workloads
        for setting in (settings if name in COMPARED else [PLAIN])
        for agent in agents
        if WORKLOADS[name].applies_to(agent)
    ]


def report(cells: Sequence[Cell]) -> str:
    parts = []
    for name, setting in SETTINGS.items():
        compared = [cell for cell in cells if cell.workload in COMPARED and cell.setting == name]
        if compared:
            parts += [f"## {setting.title}", markdown(compared), verdicts(compared)]
    alone = [cell for cell in cells if cell.workload not in COMPARED]
    if alone:
        parts += ["## agentd alone", markdown(alone)]
    return "\n\n".join(filter(None, parts))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--peers", type=Path, metavar="DIR", help="folder that holds the peers' node_modules")
    add("--agentd", type=Path, metavar="PATH", help="agentd binary; skipped if not given")
    add("--only", nargs="*", choices=PEERS, default=list(PEERS), help="peers to run, if any")
    add(
        "--workloads",
        nargs="+",
        choices=[*GROUPS, *WORKLOADS],
        default=["compared"],
        metavar="NAME",
        help=f"{', '.join(WORKLOADS)}; or the groups {', '.join(GROUPS)} (default: compared)",
    )
    add(
        "--settings",
        nargs="+",
        choices=SETTINGS,
        default=list(SETTINGS),
        help="where the compared workloads run (default: all)",
    )
    add("--repeats", type=int, default=5, help="most samples per cell (default: %(default)s)")
    add(
        "--time-limit",
        type=float,
        default=1200,
        metavar="SECONDS",
        help="skip repeats that would end after this; `inf` runs all (default: %(default)s)",
    )
    add(
        "--scratch",
        type=Path,
        default=Path("/var/tmp"),  # A real disk on most systems, as a home folder would be.
        metavar="DIR",
        help="where scratch homes go (default: %(default)s)",
    )
    add("--json", type=Path, metavar="FILE", help="also write every sample to this file")
    add("--unshared", action="store_true", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if not (args.peers or args.agentd):
        parser.error("give --peers, --agentd or both")
    if args.repeats < 1:
        parser.error("--repeats must be at least 1")
    if "tls" in args.settings and not (shutil.which("openssl") and shutil.which("git")):
        parser.error(
            "the setting `tls` needs openssl and git; install them, or use --settings plain"
        )

    try:
        agents = [PEERS[name](args.peers.resolve()) for name in args.only if args.peers]
        agents += [Agentd(args.agentd.resolve())] if args.agentd else []
    except FileNotFoundError as error:
        parser.error(str(error))

    isolate_network(args.unshared)
    # Unwind, so that no detached daemon or scratch folder is left behind.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    load_before = os.getloadavg()[0]
    names = dict.fromkeys(name for given in args.workloads for name in GROUPS.get(given, [given]))
    cells = plan(list(names), list(dict.fromkeys(args.settings)), agents)
    args.scratch.mkdir(parents=True, exist_ok=True)
    measure(cells, args.repeats, args.time_limit, args.scratch)
    print(report(cells))
    if args.json:
        args.json.write_text(json.dumps(as_json(cells, load_before), indent=2) + "\n")
    return int(any(cell.failure for cell in cells))


if __name__ == "__main__":
    sys.exit(main())
