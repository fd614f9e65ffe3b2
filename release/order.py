#!/usr/bin/env python3
"""Links agentd with the functions that everyday work calls next to each other.

The kernel maps a program in blocks, so a few functions strewn over a large binary make most of it
resident. This stands in for `cc`: it links once, sees what short sessions call, and links again.
The order names symbols by their hashes, so it is made for each build and never stored.
"""

import os
import re
import select
import shlex
import signal
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

sys.dont_write_bytecode = True
sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests/bench"))

from agents import Agentd  # noqa: E402
from mock_model import Message, MockModel, ToolCall  # noqa: E402
from native import Bridged, Standalone  # noqa: E402
from sample import Scratch  # noqa: E402

PATIENCE_S = 60
WORK = [
    ToolCall("write", {"path": "a.txt", "content": "one\n"}),
    ToolCall("read", {"path": "a.txt"}),
    ToolCall("edit", {"path": "a.txt", "edits": [{"oldText": "one", "newText": "two"}]}),
    ToolCall("bash", {"command": "grep -c 'two' a.txt | sort"}),
]


def link(*arguments: str) -> None:
    libraries = subprocess.check_output(["rustc", "--print", "target-libdir"], text=True).strip()
    lld = [f"-B{libraries}/../bin/gcc-ld", "-fuse-ld=lld", "-Wl,-z,pack-relative-relocs"]
    subprocess.run(["cc", *arguments, *lld], check=True)


def called(binary: Path, door: type[Agentd], calls: list[ToolCall], root: Path) -> set[str]:
    """The functions that one session runs."""
    scratch, traced = Scratch(root).create(), root / "agentd"
    tracer = ["valgrind", "--quiet", "--tool=callgrind", "--demangle=no", "--compress-strings=no"]
    tracer += ["--trace-children=yes", "--trace-children-skip=*/bash,*/git"]
    tracer += [f"--callgrind-out-file={root}/%p.calls", str(binary)]
    traced.write_text(f'#!/bin/sh\nexec {shlex.join(tracer)} "$@"\n')
    traced.chmod(0o755)
    agent = door(traced)
    with MockModel([*(Message(tool_calls=[call]) for call in calls), Message("Done.")]) as model:
        agent.configure(scratch, model.base_url)
        with agent.launch(scratch) as client:
            about = client.initialize()
            client.prompt(client.new_session(), "Go.")
            if door is Bridged:  # It has to end by itself to leave a profile.
                with open(os.pidfd_open(about["pid"])) as daemon:
                    os.kill(about["pid"], signal.SIGTERM)
                    select.select([daemon], [], [], PATIENCE_S)
    profiles = "".join(path.read_text() for path in root.glob("*.calls"))
    if not (names := set(re.findall(r"^fn=([^'\n]+)", profiles, re.MULTILINE))):
        sys.exit("valgrind left no profile")
    return names


def main() -> None:
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        link(*(word for word in sys.argv[1:] if "--strip" not in word), "-o", f"{folder}/agentd")

        users = defaultdict(list)
        sessions = [(door, calls) for calls in ([], WORK) for door in (Agentd, Standalone, Bridged)]
        for number, (door, calls) in enumerate(sessions):
            (root := folder / str(number)).mkdir()
            for name in called(folder / "agentd", door, calls, root):
                users[name].append(number)
        order = folder / "order"
        order.write_text("\n".join(sorted(users, key=lambda name: (users[name], name))))
        link(*sys.argv[1:], f"-Wl,--symbol-ordering-file={order},--no-warn-symbol-ordering")


main()
