#!/usr/bin/env python3
"""Asks before the agent edits or commits on a protected git branch, and shows the branch.

    agentctl run -e protect_branch.py --flag 'protect=main,release/*' "Fix the typo"

It catches slips, and is no sandbox: a shell command can still write a file.
"""

import asyncio
import os
import re
from fnmatch import fnmatchcase
from pathlib import Path
from subprocess import PIPE

from agentd import Extension, types

# Options may come before the verb, as in `git -c user.name=x commit`.
COMMITS = re.compile(
    r"\bgit(\s+(-[cC]\s+\S+|--\S+))*\s+(commit|merge|rebase|cherry-pick|revert|am)(?![\w-])"
)
ONCE, ALWAYS, REFUSE = "Allow once", "Allow on this branch", "Refuse"

extension = Extension()
protect = extension.flag("protect", "Branch patterns, joined by commas", default="main,master")
allowed: set[str] = set()
# The calls of one reply come together, and one answer may settle them all.
asking = asyncio.Lock()


@extension.on("toolCall")
async def guard(call: types.CallHook) -> types.CallChange | None:
    if (change := change_of(call)) is None:
        return None
    what, place = change
    branch = await branch_at(place)
    async with asking:
        if not is_protected(branch) or branch in allowed:
            return None
        title = f"{branch} is protected. Change it anyway?"
        choice = await extension.select(title, [ONCE, ALWAYS, REFUSE], what)
        if choice == ALWAYS:
            allowed.add(branch)
    if choice in (ONCE, ALWAYS):
        return None
    return {"block": f"The branch {branch} is protected. Switch to a new one first."}


@extension.on("sessionStart")
@extension.on("turnEnd")
async def show_branch(_: object) -> None:
    branch = await branch_at(Path(extension.launch["cwd"]))
    text = f"{branch} (protected)" if is_protected(branch) else branch
    await extension.badge("branch", text or None)


def change_of(call: types.CallHook) -> tuple[str, Path] | None:
    """What the call would do and where, if it edits or commits."""
    name, arguments, cwd = call["name"], call["arguments"], Path(extension.launch["cwd"])
    if name in ("edit", "write"):
        path = str(arguments.get("path", ""))
        return f"{name} {path}", (cwd / os.path.expanduser(path.removeprefix("@"))).resolve()
    if name in ("bash", "background") and COMMITS.search(str(arguments.get("command", ""))):
        return arguments["command"], cwd
    return None


async def branch_at(place: Path) -> str:
    """Empty outside a repository, and on no branch."""
    folder = next(folder for folder in (place, *place.parents) if folder.is_dir())
    command = ["git", "-C", str(folder), "branch", "--show-current"]
    git = await asyncio.create_subprocess_exec(*command, stdout=PIPE, stderr=PIPE)
    name, _ = await git.communicate()
    return name.decode(errors="replace").strip()


def is_protected(branch: str) -> bool:
    patterns = protect.value.split(",")
    return bool(branch) and any(fnmatchcase(branch, pattern.strip()) for pattern in patterns)


extension.run()
