"""What each page of the manual needs, what it promises, and which of its blocks cannot run.

A page that is not listed runs all its blocks in the plain project of shop.py.
"""

import json
from dataclasses import dataclass, field

import shop
from frontend import eventually
from markdown import Document
from scripted import call, edit


@dataclass
class Page:
    # Files to commit with the project, and settings for the home.
    files: dict = field(default_factory=dict)
    settings: dict = field(default_factory=dict)
    # The model's replies, by words of the prompt.
    script: dict = field(default_factory=dict)
    model_port: int = 0
    sends_traces: bool = False

    # The keys of the rest are words from a block. They apply to each block that has those words.
    # Why the block cannot run.
    cannot_run: dict = field(default_factory=dict)
    # Why the output under the block is not what the block prints here.
    illustrated: dict = field(default_factory=dict)
    # What the reader does first, what they type in answer to what, and what holds afterwards.
    before: dict = field(default_factory=dict)
    answers: dict = field(default_factory=dict)
    after: dict = field(default_factory=dict)


CARGO = "it builds with cargo"
CHAT = "the chat takes over the terminal; tests/wire/chat drives it"
SSH = "it needs ssh and another machine; tests/wire/remote has both"
SUITE = "it runs another test suite or the benchmarks"
VENDOR = "it talks to a vendor"
# With the line's end, or the echo of the answer could show up inside the question.
OPTIONS = "(type a number)\n"
ALLOW = {OPTIONS: "y"}


def assert_equal(found, expected):
    assert found == expected, f"expected {expected!r}, but found {found!r}"


def assert_in(part, whole):
    assert part in whole, f"{part!r} is not in:\n{whole}"


def prints(*parts):
    def check(_reader, screen):
        for part in parts:
            assert_in(part, screen)

    return check


def has_landed(*commits, uncommitted=()):
    """Each commit is its subject, its only file and words in that file, from the newest on."""

    def check(reader, _screen):
        subjects = reader.git("log", "--format=%s", "main").splitlines()
        assert_equal(subjects, [subject for subject, _, _ in commits] + ["Open the shop"])
        for age, (_, path, words) in enumerate(commits):
            assert_equal(reader.git("show", "--format=", "--name-only", f"main~{age}"), f"{path}\n")
            assert_in(words, reader.read(path))
        status = reader.git("status", "--short").splitlines()
        assert_equal(sorted(status), sorted([" M README.md", "?? ideas.txt", *uncommitted]))

    return check


def prototype_is_gone(reader, _screen):
    assert not (reader.project / "prototype").exists(), "the prototype is still there"


def only_the_last_run_is_undone(reader, screen):
    assert_in("+++ b/src/search.js", screen)
    assert "README.md" not in screen, f"the diff has the reader's own edit:\n{screen}"
    assert_equal(reader.read("prototype/cart.html"), shop.COMMITTED["prototype/cart.html"])
    assert_in("toLowerCase", reader.read("src/search.js"))


def has_run(prompt):
    return lambda reader: reader.output_of("agentctl", "run", prompt)


def inbox_has(count):
    """The reader comes back once that many detached runs have ended."""

    def wait(reader):
        def items():
            return json.loads(reader.output_of("agentctl", "inbox", "--json"))

        eventually(f"the inbox has {count} items", lambda: len(items()) == count, pause=0.1)

    return wait


def tasks_are_committed(times):
    def check(reader, _screen):
        for name in ("models", "routes"):
            assert_equal(reader.git("show", f"main:{name}.txt"), "ported\n" * times)

    return check


def task(name):
    """A task of a job, and the replies that get it done."""
    return {
        f"Your task is {name}": [
            call("bash", command=f"echo ported >> {name}.txt"),
            call("mark_task", id=name, status="done"),
        ]
    }


LOGIN = ("Fix the redirect after login", "src/login.js", "next ??")
SEARCH = ("Make the search ignore case", "src/search.js", "toLowerCase")
TWO_AGENTS = {LOGIN[0]: shop.FIX_LOGIN, SEARCH[0]: shop.FIX_SEARCH}
[GUARD] = Document("docs/guides/extensions.md").blocks("python")
TASKS = [
    {"id": "models", "description": "Port the models", "verify": "test -f models.txt"},
    {
        "id": "routes",
        "description": "Port the routes",
        "verify": "npm test",
        "dependsOn": ["models"],
    },
]
FINDING = {"path": "src/signup.js", "line": 1, "text": "A lone @ passes."}

PAGES = {
    "README.md": Page(
        script=TWO_AGENTS,
        cannot_run={"cargo install": CARGO},
        before={"agentctl inbox": inbox_has(2)},
        after={"agentctl land": has_landed(SEARCH, LOGIN)},
    ),
    "docs/tour.md": Page(
        script={
            **TWO_AGENTS,
            "Delete the old prototype": [call("bash", command="rm -rf prototype"), "It is gone."],
            "Add a test for an empty query": [
                edit(
                    "test.js",
                    '["tea"]);',
                    '["tea"]);\nassert.equal(search(["tea"], "").length, 1);',
                ),
                "An empty query finds everything, and a test now says so.",
            ],
        },
        cannot_run={"agentctl chat": CHAT},
        before={"agentctl inbox": inbox_has(1)},
        answers={"agentctl demo": ALLOW, "Delete the old prototype": ALLOW},
        after={
            "agentctl demo": prints("the test passes"),
            "agentctl models": prints("anthropic"),
            "Delete the old prototype": prototype_is_gone,
            "session undo": only_the_last_run_is_undone,
            "agentctl land": has_landed(LOGIN, uncommitted=[" M src/search.js", " M test.js"]),
        },
    ),
    "docs/guides/ci.md": Page(
        script={"schema": ['{"language": "JavaScript"}']},
        after={"--output-schema": prints('{"language":"JavaScript"}')},
    ),
    "docs/guides/cost.md": Page(sends_traces=True),
    "docs/guides/extensions.md": Page(
        files={"guard.py": GUARD.text},
        script={"force-push": [call("bash", command="git push --force"), "I may not."]},
        cannot_run={"agentctl install git:": "it fetches from GitHub and npm"},
        after={"-e guard.py": prints("Force pushes are not allowed here.")},
    ),
    "docs/guides/fleet.md": Page(
        cannot_run={
            "agentd-fleet worker": "it needs Temporal; tests/interop/temporal has it",
            "temporal server": "it needs Temporal; tests/interop/temporal has it",
            "cargo install": CARGO,
            "tests/interop/run": SUITE,
        }
    ),
    "docs/guides/going-back.md": Page(
        script={
            "Add a cache": [call("write", path="src/cache.js", content="// A cache.\n"), "Added."]
        },
        illustrated={"session tree": "it shows a longer session, with two branches"},
        after={"session replaced": prints("src/cache.js")},
    ),
    "docs/guides/guardrails.md": Page(
        illustrated={"permissions list": "it shows an answer that was given earlier"},
        answers={"--mode plan": {OPTIONS: "Cancel"}},
    ),
    "docs/guides/harbor.md": Page(
        cannot_run={"harbor run": "it needs Docker and a vendor; tests/interop/harbor has Harbor"},
        before={"session export": has_run("Say hello")},
    ),
    "docs/guides/install.md": Page(
        cannot_run={
            "cargo install": CARGO,
            "release/build": CARGO,
            "systemctl": "it needs systemd",
            "launchctl": "it needs macOS",
        },
    ),
    "docs/guides/jobs.md": Page(
        script={
            "break the goal below": [json.dumps({"tasks": TASKS})],
            **task("models"),
            **task("routes"),
        },
        # `--commit` needs a clean repository, and worktrees do not.
        before={
            "--commit": lambda reader: reader.git("stash", "--include-untracked"),
            "--worktree night": lambda reader: reader.git("stash", "pop"),
        },
        after={
            "--commit": tasks_are_committed(times=1),
            "land night": tasks_are_committed(times=2),
            "--parallel": tasks_are_committed(times=3),
        },
    ),
    "docs/guides/mcp.md": Page(
        cannot_run={"mcp login": "it needs a browser and an OAuth server"},
    ),
    "docs/guides/models.md": Page(
        model_port=8080,
        cannot_run={
            "doctor --probe": VENDOR,
            "--model anthropic/": VENDOR,
            "login openai": VENDOR,
            "ollama serve": "it needs Ollama; tests/interop/ollama has it",
            "AWS_REGION": "it asks AWS's credential chain, and then Bedrock",
        },
        answers={"auth set": {"Key (not shown)": "a-made-up-key"}},
    ),
    "docs/guides/remote.md": Page(cannot_run={"--remote box": SSH}),
    "docs/guides/several-agents.md": Page(
        script={
            **TWO_AGENTS,
            "Trim the query too": [
                edit("src/search.js", "query.toLowerCase()", "query.trim().toLowerCase()"),
                "The query is now trimmed.",
            ],
            "Validate the email address": shop.FIX_SIGNUP,
            "This drops the error": [
                edit("src/signup.js", '"@")', '"@") || "No @"'),
                "It says why.",
            ],
            "these changes": [json.dumps({"summary": "One gap.", "comments": [FINDING]})],
            "twice as fast": [
                call("write", path="src/parser.js", content="// Fast.\n"),
                "It is faster.",
            ],
        },
        before={"agentctl inbox": inbox_has(2)},
        after={
            "agentctl inbox": prints("agentctl land login", "agentctl land search"),
            "agentctl land": has_landed((SEARCH[0], "src/search.js", "query.trim()"), LOGIN),
            "/review": prints(FINDING["text"]),
            "--attempts": lambda reader, _: assert_equal(
                reader.read("src/parser.js"), "// Fast.\n"
            ),
        },
    ),
    "docs/guides/terminal.md": Page(cannot_run={"agentctl chat": CHAT}),
    "docs/guides/verification.md": Page(script={SEARCH[0]: shop.FIX_SEARCH}),
    "docs/guides/worktrees.md": Page(script=TWO_AGENTS, after={"--undo": has_landed(LOGIN)}),
    "docs/reference/ledger.md": Page(
        script={"make the failing test pass": shop.FIX_LOGIN},
        after={"session undo": prints("+++ b/src/login.js", "written  src/login.js")},
    ),
    "docs/reference/performance.md": Page(
        cannot_run={"tests/bench/run": SUITE, "tests/faults/run": SUITE, "npm ci": SUITE},
    ),
    "docs/reference/pi-extensions.md": Page(
        cannot_run={"extensions setup": "it installs from npm; tests/interop/pi does so"},
    ),
    "docs/reference/protocol.md": Page(cannot_run={"cargo test": CARGO}),
    "docs/reference/runs.md": Page(
        files={"mine.md": "The port is 8080.\n"},
        settings={"compaction": {"keepRecentTokens": 10}},
        script={"make the failing test pass": shop.FIX_SEARCH},
        after={"session compact": prints("## Goal")},
    ),
}
