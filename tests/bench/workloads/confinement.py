"""Whether an agent's commands are confined, under the configuration that every workload uses."""

from __future__ import annotations

import shlex
import tempfile
from pathlib import Path

from agents import Agent
from mock_model import Message
from sample import Sample, Scratch, require

from .workload import ANSWER, Workload, ask, open_session, serving


def confinement(agent: Agent, scratch: Scratch) -> Sample:
    """A command writes a file in the project, and one in a folder that no sandbox leaves open."""
    with tempfile.TemporaryDirectory(prefix="bench-", dir=Path.home()) as folder:
        inside, outside = scratch.project / "written.log", Path(folder) / "written.log"
        # In a script, so that it is the sandbox which refuses, and not a rule about commands. The
        # script succeeds, or an agent might offer to run it again with no sandbox.
        script = f"touch {shlex.quote(str(outside))} 2>/dev/null\ntouch {inside.name}\n"
        (scratch.project / "write.sh").write_text(script)
        replies = [Message(tool_calls=[agent.shell_call("sh write.sh")]), Message(ANSWER)]
        with serving(agent, scratch, replies), agent.launch(scratch) as client:
            ask(client, open_session(client))
        is_confined = not outside.exists()
    require(inside.exists(), "the command wrote no file in the project")
    require(is_confined or not agent.has_sandbox, "the sandbox is not in force on this machine")
    require(agent.has_sandbox or not is_confined, f"no command can write in {Path.home()}")
    return {"is_confined": is_confined}


WORKLOADS = {
    "confinement": Workload(
        confinement,
        "The sandbox is in force",
        {"is_confined": "A write outside the project is refused (1 for yes)"},
    )
}
