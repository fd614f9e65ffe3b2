"""SmolLM3-3B does one-line tasks under agentd and under Pi, each with its default settings.

It shows what a prompt does to a weak model, and says nothing about strong ones. AGENTS and TASKS
choose by name, as in `AGENTS=agentd TASKS=fix,typo`. With TRANSCRIPTS, each session is kept there.
"""

import json
import os
import shutil
import subprocess
import tempfile
import time
import unittest
from pathlib import Path

from llama_server import CACHE, serving
from tasks import SEEN, UNSEEN

TEMPLATE = Path(__file__).with_name("smollm3-tools.jinja")
SECONDS = 600
MAX_TOKENS = 300
AGENTS = {
    "agentd": [Path(os.environ["AGENTD_BIN"], "agentctl"), "run", "--standalone"],
    "pi": [CACHE / "pi/node_modules/.bin/pi", "-p"],
}


def chosen(variable, everything):
    names = os.environ.get(variable)
    return {name: everything[name] for name in names.split(",")} if names else everything


def attempt(command, task, url, scratch):
    """Whether it was solved. The folder is always the same, so that the server's cache holds."""
    shutil.rmtree(scratch, ignore_errors=True)
    home, project = scratch / "home", scratch / "project"
    model = {"id": "smollm3", "contextWindow": 8192, "maxTokens": MAX_TOKENS}
    provider = {"baseUrl": f"{url}/v1", "api": "openai-completions", "apiKey": "none"}
    settings = {"defaultProvider": "local", "defaultModel": "smollm3", "enableAnalytics": False}
    files = {
        home / "models.json": json.dumps({"providers": {"local": {**provider, "models": [model]}}}),
        home / "settings.json": json.dumps({**settings, "compaction": {"enabled": False}}),
        **{project / name: text for name, text in task.files.items()},
    }
    for path, text in files.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    env = {
        "PATH": os.environ["PATH"],
        "HOME": str(scratch),
        "AGENTD_HOME": str(home),
        "PI_CODING_AGENT_DIR": str(home),
        "PI_OFFLINE": "1",
        "PI_SKIP_VERSION_CHECK": "1",
    }
    options = {"cwd": project, "env": env, "stdin": subprocess.DEVNULL, "capture_output": True}
    commit = "git init -qb main && git add -A && git -c user.name=u -c user.email=u commit -qm a"
    subprocess.run(commit, shell=True, check=True, **options)
    done = subprocess.run(["timeout", str(SECONDS), *command, task.prompt], **options)
    env["ANSWER"] = done.stdout.decode(errors="replace")
    return subprocess.run(["bash", "-c", task.solved], **options).returncode == 0


class Tasks(unittest.TestCase):
    def test_agentd_solves_some_and_no_fewer_than_pi(self):
        url = self.enterContext(serving("SmolLM3-3B", TEMPLATE, "smollm3", MAX_TOKENS))
        scratch = Path(self.enterContext(tempfile.TemporaryDirectory())) / "work"
        solved = {}
        for agent, command in chosen("AGENTS", AGENTS).items():
            solved[agent] = 0
            for name, task in chosen("TASKS", SEEN | UNSEEN).items():
                started = time.monotonic()
                is_solved = attempt(command, task, url, scratch)
                solved[agent] += is_solved
                seconds = time.monotonic() - started
                print(f"{agent:7}{name:9}{'solved' if is_solved else '-':7}{seconds:4.0f} s")
                if folder := os.environ.get("TRANSCRIPTS"):
                    for session in scratch.glob("home/sessions/*/*.jsonl"):
                        shutil.copy(session, Path(folder, f"{agent}-{name}.jsonl"))
        print(solved)
        self.assertGreater(max(solved.values()), 0)
        self.assertEqual(solved.get("agentd", max(solved.values())), max(solved.values()))
