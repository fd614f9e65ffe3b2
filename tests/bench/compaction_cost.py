#!/usr/bin/env python3
"""What one long session costs under each compaction strategy, with cache prices counted.

    tests/bench/compaction_cost.py target/debug/agentd

The real daemon runs a seeded session on a generated project, once for each model and strategy. The
scripted model makes the same calls each time. Every request is billed at the catalog's prices, and
the result is printed as a Markdown table. docs/reference/runs.md has the assumptions.
"""

from __future__ import annotations

import argparse
import json
import random
import tempfile
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from frontend import Frontend
from mock_model import Json, Message, MockModel, Request, ToolCall, compact

CATALOG = Path(__file__).parents[2] / "daemon/llm/catalog/models.json"
MODELS = ["anthropic/claude-opus-4-5", "openai/gpt-5.3-codex"]
CHARACTERS_PER_TOKEN = 4
SUMMARY_TOKENS = 2000
TURNS_PER_PROMPT = 40
MODULES = 60
WORDS = ["order", "price", "stock", "user", "total", "cart", "item", "rate", "cache", "queue"]
# How often the model makes each kind of call.
MIX = {"read": 25, "read_part": 15, "search": 15, "edit": 22, "write": 3, "test": 20}
# It prints about as much as a test runner that is asked for this many tests.
TEST_RUNNER = 'for n in $(seq "$1"); do echo "tests/test_shop.py::test_case_$n PASSED"; done\n'


class Session:
    """A project, and the replies of a model that works on it."""

    def __init__(self, seed: int, turns: int) -> None:
        self._random = random.Random(seed)
        sizes = (int(self._random.lognormvariate(5.4, 0.7)) for _ in range(MODULES))
        self.files = {f"src/module_{n}.py": self._code(size) for n, size in enumerate(sizes)}
        self._modules = list(self.files)
        self.files["test.sh"] = TEST_RUNNER
        self.prompts = [self._prose(100) for _ in range(turns // TURNS_PER_PROMPT)]
        self.replies = [self._reply(turn) for turn in range(1, turns + 1)]
        self.summary = self._prose(SUMMARY_TOKENS)

    def _reply(self, turn: int) -> Message:
        # With no usage in its replies, the daemon goes by its own estimate of the context.
        if turn % TURNS_PER_PROMPT == 0:
            return Message(self._prose(300), input_tokens=0, output_tokens=0)
        said = self._prose(self._random.randint(10, 150))
        return Message(said, [self._call(turn)], input_tokens=0, output_tokens=0)

    def _call(self, turn: int) -> ToolCall:
        path = self._random.choice(self._modules)
        match self._random.choices(list(MIX), list(MIX.values()))[0]:
            case "read":
                return ToolCall("read", {"path": path})
            case "read_part":
                return ToolCall("read", {"path": path, "offset": 5, "limit": 80})
            case "search":
                search = f"grep -n 'def {self._name()}' src/*.py | head -50"
                return ToolCall("bash", {"command": search})
            case "edit":
                new = self._code(self._random.randint(3, 30))
                edit = {"oldText": "# The end.\n", "newText": new}
                return ToolCall("edit", {"path": path, "edits": [edit]})
            case "write":
                return ToolCall("write", {"path": f"new/{turn}.py", "content": self._code(120)})
            case _:
                tests = int(self._random.lognormvariate(3.5, 1.0)) + 1
                return ToolCall("bash", {"command": f"sh test.sh {tests}"})

    def _code(self, lines: int) -> str:
        def line(number: int) -> str:
            if number % 10 == 0:
                return f"def {self._name()}({self._name()}):\n"
            return f"    {self._name()} = {self._name()}({self._name()})\n"

        return "".join(map(line, range(max(lines, 10)))) + "# The end.\n"

    def _name(self) -> str:
        return "_".join(self._random.choices(WORDS, k=2))

    def _prose(self, tokens: int) -> str:
        return " ".join(self._random.choices(WORDS, k=tokens))[: tokens * CHARACTERS_PER_TOKEN]


@dataclass
class Bill:
    """Tokens by the name of their price, for a provider whose cache never expires."""

    prices: Json
    tokens: Counter[str] = field(default_factory=Counter)
    # The cost so far, after each turn.
    running: list[float] = field(default_factory=list)
    summaries: int = 0
    maskings: int = 0
    _cached: list[Json] = field(default_factory=list)

    def add_turn(self, request: Json, reply: Message) -> None:
        """What it shares with the last request is read from the cache, and the rest written."""
        parts = [*request["tools"], *request["messages"]]
        pairs = enumerate(zip(parts, self._cached, strict=False))
        shared = next((at for at, (new, old) in pairs if new != old), len(self._cached))
        self.tokens["cacheRead"] += count_tokens(parts[:shared])
        self.tokens["cacheWrite"] += count_tokens(parts[shared:])
        calls = [call.encoded_arguments for call in reply.tool_calls]
        self.tokens["output"] += count_tokens([reply.text, calls])
        self._cached = parts
        self.running.append(self.cost(*self.tokens))

    def add_summary(self, request: Json) -> None:
        self.tokens["input"] += count_tokens(request["messages"])
        self.tokens["output"] += SUMMARY_TOKENS

    def cost(self, *kinds: str) -> float:
        return float(sum(self.tokens[kind] * self.prices[kind] for kind in kinds)) / 1e6


def count_tokens(value: object) -> int:
    def characters(value: object) -> int:
        if isinstance(value, dict):
            return sum(map(characters, value.values()))
        if isinstance(value, list):
            return sum(map(characters, value))
        return len(value) if isinstance(value, str) else 0

    return characters(value) // CHARACTERS_PER_TOKEN


def replay(agentd: Path, session: Session, model: Json, strategy: str) -> Bill:
    bill = Bill(model["cost"])
    replies = iter(session.replies)

    def observe(request: Request) -> None:
        body = json.loads(request.body)
        request.body = b""  # All of them would take a gigabyte.
        if request.side:
            bill.add_summary(body)
        else:
            bill.add_turn(body, next(replies))

    summary = Message(session.summary, input_tokens=0, output_tokens=0)
    with (
        tempfile.TemporaryDirectory() as scratch,
        MockModel(session.replies, side_reply=summary, observer=observe) as server,
    ):
        home = Path(scratch, "home")
        project = Path(scratch, "project")
        entry = {"id": "model", "contextWindow": model["contextWindow"]}
        provider = {"baseUrl": server.base_url, "api": "openai-completions", "models": [entry]}
        files = {project / name: text for name, text in session.files.items()}
        files[home / "models.json"] = compact({"providers": {"replay": provider}})
        files[home / "settings.json"] = compact({"compaction": {"strategy": strategy}})
        for path, text in files.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)
        with Frontend(agentd, home) as frontend:
            created = frontend.call("session/create", cwd=str(project), model="replay/model")
            frontend.call("session/attach", sessionId=created["sessionId"])
            for prompt in session.prompts:
                frontend.call("session/prompt", sessionId=created["sessionId"], text=prompt)
                for message in frontend.until_run_end():
                    note(message["params"].get("event", {}), bill)
    if len(bill.running) != len(session.replies):
        raise SystemExit(f"only {len(bill.running)} of {len(session.replies)} turns were taken")
    return bill


def note(event: Json, bill: Bill) -> None:
    match event:
        case {"type": "compaction_end", "outcome": {"results": _}}:
            bill.maskings += 1
        case {"type": "compaction_end", "outcome": {"summary": _}}:
            bill.summaries += 1
        case {"type": "run_end", "outcome": "done"}:
            pass
        case {"type": "compaction_end" | "run_end"} | {"type": "tool_end", "isError": True}:
            raise SystemExit(f"the replay went wrong: {event}")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("agentd", type=Path, help="the binary")
    parser.add_argument("--models", nargs="+", default=MODELS, help="each as PROVIDER/ID")
    parser.add_argument("--prompts", type=int, default=20, help=f"of {TURNS_PER_PROMPT} turns each")
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_args()
    session = Session(args.seed, args.prompts * TURNS_PER_PROMPT)
    catalog = json.loads(CATALOG.read_text())["providers"]

    print("| Model | Strategy | Summaries; maskings | Cache reads | Cache writes | Other |", end="")
    print(" Halfway | Total |\n" + "|---" * 8 + "|")
    for name in args.models:
        provider, _, model_id = name.partition("/")
        model = catalog[provider][model_id]
        if "tiers" in model["cost"]:
            raise SystemExit(f"{name} has tiers of prices, which are not counted; choose another")
        for strategy in ("summary", "hybrid"):
            bill = replay(args.agentd.resolve(), session, model, strategy)
            costs = [bill.cost("cacheRead"), bill.cost("cacheWrite"), bill.cost("input", "output")]
            costs += [bill.running[len(bill.running) // 2], bill.cost(*bill.tokens)]
            cells = [model_id, f"`{strategy}`", f"{bill.summaries}; {bill.maskings}"]
            print("|", " | ".join(cells + [f"${cost:.2f}" for cost in costs]), "|", flush=True)


if __name__ == "__main__":
    main()
