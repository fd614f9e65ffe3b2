"""What the default sandbox adds, against the same work with `--sandbox off`."""

from __future__ import annotations

import json
from statistics import median

from agents import Agentd
from mock_model import Message
from sample import Sample, Scratch, require

from .projects import commit_files
from .workload import ANSWER, Workload, ask, gaps_ms, open_session, require_outputs, serving

COMMANDS = 100
FILES = 5_000
ROUNDS = 3  # The two levels take turns, as the machine's speed drifts.
LEVELS = {"off": {"default": "off"}, "on": {}}
# In a folder that git ignores, so that the ledger has nothing to do.
WRITE_FILES = (
    f"mkdir built && cd built && seq {FILES} | xargs touch && ls | wc -l && rm -r ../built"
)


def one_session(agent: Agentd, scratch: Scratch, level: str) -> tuple[float, float, float]:
    """The turns of the first command, of a later one, and of writing and removing many files."""
    commands = [
        "grep -c NoNewPrivs:.1 /proc/self/status || true",
        # The commands differ, because agentd stops a model that keeps repeating one call.
        *[f"echo {number}" for number in range(COMMANDS)],
        "sh ../work",
    ]
    script = [Message(tool_calls=[agent.shell_call(command)]) for command in commands]
    with serving(agent, scratch, [*script, Message(ANSWER)]) as model:
        settings = agent.folder(scratch) / "settings.json"
        settings.write_text(
            json.dumps(json.loads(settings.read_text()) | {"sandbox": LEVELS[level]})
        )
        with agent.launch(scratch) as client:
            ask(client, open_session(client))
    is_confined = int(level == "on")
    outputs = [is_confined, *range(COMMANDS), FILES]
    require_outputs(model.requests[-1], [f"{output}\n" for output in outputs])
    first, *later, writing = gaps_ms(model.requests)
    require(len(later) == COMMANDS, "a turn is missing")
    return first, median(later), writing


def sandbox(agent: Agentd, scratch: Scratch) -> Sample:
    commit_files(scratch, 100)
    (scratch.project / ".git/info/exclude").write_text("built\n")
    (scratch.project.parent / "work").write_text(WRITE_FILES)
    rounds = [
        {level: one_session(agent, scratch, level) for level in LEVELS} for _ in range(ROUNDS)
    ]
    sample: Sample = {}
    for index, name in enumerate(("first", "later", "writing")):
        off, on = (median(figures[level][index] for figures in rounds) for level in LEVELS)
        sample |= {f"{name}_ms": off, f"{name}_added_ms": on - off}
    return sample


WORKLOADS = {
    "sandbox": Workload(
        sandbox,
        "The sandbox",
        {
            "first_ms": "A session's first command, with no sandbox (ms)",
            "first_added_ms": "Added by setting one up (ms)",
            "later_ms": "A later tool turn, with no sandbox (ms)",
            "later_added_ms": "Added by the sandbox (ms)",
            "writing_ms": f"Making and removing {FILES:,} files, with no sandbox (ms)",
            "writing_added_ms": "Added by the supervisor (ms)",
        },
        Agentd,
    )
}
