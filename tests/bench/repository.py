"""A generated git repository in the state in which an agent usually finds one: in mid-work."""

from __future__ import annotations

import json
import os
import random
import subprocess
import time
from collections.abc import Iterator

from sample import Failure, Scratch, require

SOURCE_FILES = 1000
COMMITS = 200
FILES_PER_COMMIT = 5
FIRST_COMMIT_TIME = 1_735_689_600
AREAS = ["ads", "cart", "items", "mail", "orders", "pay", "search", "stock", "tax", "users"]
LAYERS = ["api", "jobs", "model", "store", "views"]

# A workload looks for this line in a request, to see that the agent has read the project.
INSTRUCTION = "Keep amounts of money in whole cents."
INSTRUCTIONS = f"""\
# The shop

Each folder in `src` is one area of the shop, and has the same five layers.

- {INSTRUCTION}
- Only `store` talks to the database, and `model` imports no other layer.
- Run `npm run typecheck` and `npm test` before you finish.
- Ask before you add a dependency.
"""
MANIFEST = {
    "name": "shop",
    "version": "1.0.0",
    "private": True,
    "type": "module",
    "scripts": {"typecheck": "tsc --noEmit", "test": "node --test"},
    "devDependencies": {"typescript": "^5.9.0"},
}
FUNCTION = """
/** Applies rule {rule} to the lines of an order. */
export function applyRule{rule}(lines: {{ cents: number; count: number }}[]): number {{
  let total = 0;
  for (const line of lines) {{
    total += line.count > {limit} ? line.cents * {limit} : line.cents * line.count;
  }}
  return total;
}}
"""


def create_repository(scratch: Scratch) -> None:
    """Fill the scratch project. Every call gives the same files and commits."""
    git(scratch, "init", "--initial-branch=main")
    git(scratch, "fast-import", "--quiet", stdin="".join(_history()))
    git(scratch, "reset", "--hard")
    # Git reads a file again at each `status` if it is as new as the index, to the second.
    yesterday = time.time() - 86_400
    for name in git(scratch, "ls-files").splitlines():
        os.utime(scratch.project / name, (yesterday, yesterday))
    git(scratch, "update-index", "--refresh")
    _leave_work(scratch, yesterday + 3600)
    os.sync()  # Or an agent that syncs its own files would pay for these.


def git(scratch: Scratch, *arguments: str, stdin: str = "") -> str:
    # Housekeeping would go on in the background, beside the measurement.
    options = [
        "user.name=Bench",
        "user.email=bench@example.com",
        "gc.auto=0",
        "maintenance.auto=false",
    ]
    argv = ["git", *(word for option in options for word in ("-c", option)), *arguments]
    try:
        done = subprocess.run(
            argv,
            cwd=scratch.project,
            env=scratch.environment(),
            input=stdin,
            capture_output=True,
            text=True,
        )
    except OSError as error:
        raise Failure(f"cannot run git: {error}") from None
    require(done.returncode == 0, f"git {' '.join(arguments)}: {done.stderr[-300:]}")
    return done.stdout


def _source_name(number: int) -> str:
    area = AREAS[number % len(AREAS)]
    layer = LAYERS[number // len(AREAS) % len(LAYERS)]
    return f"src/{area}/{layer}/rules{number}.ts"


def _source(number: int, revision: int) -> str:
    """From 2 to 30 functions, which is 4 KB on average."""
    chance = random.Random(number)
    rules = range(chance.randint(2, 30))
    functions = [FUNCTION.format(rule=rule, limit=chance.randint(2, 99)) for rule in rules]
    return f"export const revision = {revision};\n{''.join(functions)}"


def _history() -> Iterator[str]:
    """The commits, as input for `git fast-import`. All of it is ASCII."""

    def commit(revision: int, subject: str, files: dict[str, str]) -> Iterator[str]:
        when = FIRST_COMMIT_TIME + revision * 3600
        yield f"commit refs/heads/main\ncommitter Bench <bench@example.com> {when} +0000\n"
        yield f"data {len(subject)}\n{subject}\n"
        for name, text in files.items():
            yield f"M 100644 inline {name}\ndata {len(text)}\n{text}\n"

    files = {
        ".gitignore": ".env\nnode_modules/\ndist/\n",
        "AGENTS.md": INSTRUCTIONS,
        "README.md": "# The shop\n\nRun `npm install`, and then `npm test`.\n",
        "package.json": json.dumps(MANIFEST, indent=2) + "\n",
        "tsconfig.json": '{ "compilerOptions": { "strict": true }, "include": ["src"] }\n',
    }
    files |= {_source_name(number): _source(number, 0) for number in range(SOURCE_FILES)}
    yield from commit(0, "Open the shop", files)
    for revision in range(1, COMMITS):
        numbers = random.Random(revision).sample(range(SOURCE_FILES), FILES_PER_COMMIT)
        files = {_source_name(number): _source(number, revision) for number in numbers}
        yield from commit(revision, f"Revise the rules, part {revision}", files)


def _leave_work(scratch: Scratch, when: float) -> None:
    """Five changed files, of which one is staged, two new ones, and made-up secrets in `.env`."""
    chance = random.Random(0)
    numbers = [*range(5), SOURCE_FILES, SOURCE_FILES + 1]
    files = {_source_name(number): _source(number, COMMITS) for number in numbers}
    files[".env"] = (
        "PORT=3000\n"
        f"DATABASE_URL=postgres://shop:{chance.randbytes(12).hex()}@localhost/shop\n"
        f"SESSION_SECRET={chance.randbytes(32).hex()}\n"
        f"PAYMENTS_API_KEY={chance.randbytes(20).hex()}\n"
    )
    for name, text in files.items():
        (scratch.project / name).write_text(text)
        os.utime(scratch.project / name, (when, when))
    git(scratch, "add", _source_name(0))
