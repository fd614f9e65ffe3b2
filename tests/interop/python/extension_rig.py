"""The rig, for sessions that load an extension written with the library."""

import re
import sys
from pathlib import Path
from textwrap import dedent

import rig
from rig import until

HEAD = """#!/usr/bin/env python3
import asyncio, os, subprocess, sys, threading
from agentd import Error, Extension, cancellation

extension = Extension()
"""


class ExtensionRig(rig.Rig):
    def setUp(self):
        super().setUp()
        self.env["PATH"] = f"{Path(sys.executable).parent}:{self.env['PATH']}"
        self.env |= {"PYTHONPATH": str(rig.PACKAGE / "src"), "PYTHONDONTWRITEBYTECODE": "1"}

    def write(self, text):
        path = self.root / "extension.py"
        path.write_text(text)
        return path

    def extension(self, body):
        return self.write(f"{HEAD}{dedent(body)}\nextension.run()\n")

    def example_in(self, page):
        """The extension that this page shows, as it is written."""
        return self.write(re.search("```python\n(#!.*?)```", page.read_text(), re.DOTALL)[1])

    async def load(self, path, flags=None, **options):
        overrides = {"extensions": [str(path)], "flags": flags or {}}
        return await self.session(overrides=overrides, **options)

    def prompts(self):
        """The user's messages, as the model last saw them, without the note on the environment."""
        messages = self.model.requests[-1].json["messages"]
        contents = [message["content"] for message in messages if message["role"] == "user"]
        texts = [c if isinstance(c, str) else c[0]["text"] for c in contents]
        return [text for text in texts if not text.startswith("<environment>")]


async def told(session, line):
    """What a command shows to the user."""
    end = await session.run(line)
    assert end["outcome"] == "done", end
    return end["text"]


async def notice(session):
    return (await until(session, "notice"))[-1]["message"]


def badges(events):
    return [(event["key"], event.get("text")) for event in events if event["type"] == "badge"]


def choosing(*labels):
    """A dialog callback that picks these options in turn. Its `asked` has the dialogs."""

    def choose(dialog):
        choose.asked.append(dialog)
        label = labels[len(choose.asked) - 1]
        return {"optionId": next(o["id"] for o in dialog["options"] if o["label"] == label)}

    choose.asked = []
    return choose
