"""Makes a Harbor task, and runs it as a real trial with our agent and a scripted model."""

import asyncio
import json
import os
import tempfile
import unittest
import warnings
from pathlib import Path
from unittest import mock

# Harbor and LiteLLM read these as they are imported.
os.environ.update(HARBOR_TELEMETRY="0", LITELLM_LOCAL_MODEL_COST_MAP="True")

from harbor.models.trial.config import TrialConfig
from harbor.trial.trial import Trial
from harbor.utils.trajectory_validator import TrajectoryValidator
from mock_model import MockModel
from stand_in import StandIn
from world import BIN

AGENT = "agentd_harbor:Agentd"
ENVIRONMENT = "stand_in:StandIn"
MODEL = "openai/gpt-5.5"
# It has what agentd's files and a shell would read as a command or a variable.
KEY = "!Zq81-$HOME-t0kEn-9f3a"
KEPT_VARIABLES = ("AGENTD_BIN", "INTEROP_CACHE", "HARBOR_", "LITELLM_", "PYTHON")


class Trials(unittest.TestCase):
    def setUp(self):
        self.root = Path(self.enterContext(tempfile.TemporaryDirectory())).resolve()
        # None of the developer's own keys or servers.
        env = {name: value for name, value in os.environ.items() if name.startswith(KEPT_VARIABLES)}
        env |= {"HOME": str(self.root), "PATH": f"{BIN}:{os.environ['PATH']}"}
        self.enterContext(mock.patch.dict(os.environ, env | {"OPENAI_API_KEY": KEY}, clear=True))
        StandIn.commands.clear()
        # Harbor warns of its own use of this in every trial.
        warnings.filterwarnings("ignore", "Task.checksum")

    def task(self, instruction="Do it.", verifier="true", files=None, timeout=120):
        """The reward is 1 if the shell lines in `verifier` all succeed."""
        task = Path(tempfile.mkdtemp(prefix="task-", dir=self.root))
        reward = "echo $((! $?)) >/logs/verifier/reward.txt"
        contents = {
            "task.toml": f"[agent]\ntimeout_sec = {timeout}\n",
            "instruction.md": instruction,
            "environment/Dockerfile": "FROM scratch\n",
            "tests/test.sh": f"#!/bin/bash\n(\nset -ex\n{verifier}\n)\n{reward}\n",
        }
        contents |= {f"environment/{name}": text for name, text in (files or {}).items()}
        for name, text in contents.items():
            (task / name).parent.mkdir(parents=True, exist_ok=True)
            (task / name).write_text(text)
        return task

    def trial(self, task, script, tls=None, model=MODEL, **options):
        """Returns Harbor's result. The model and the agent's logs stay for the test to look at."""
        self.model = self.enterContext(MockModel(script, tls))
        options["base_url"] = self.model.base_url
        config = {
            "task": {"path": task},
            "trials_dir": self.root / "trials",
            "agent": {"import_path": AGENT, "model_name": model, "kwargs": options},
            "environment": {"import_path": ENVIRONMENT},
        }

        async def run():
            trial = await Trial.create(TrialConfig.model_validate(config))
            self.logs = trial.paths.agent_dir
            return await trial.run()

        return asyncio.run(run())

    def assert_solved(self, result):
        self.assertIsNone(result.exception_info)
        self.assert_rewarded(result)

    def assert_rewarded(self, result):
        said = (self.logs.parent / "verifier/test-stdout.txt").read_text()
        self.assertEqual(result.verifier_result.rewards, {"reward": 1}, said)

    def assert_error(self, result, kind, words):
        self.assertIsNotNone(result.exception_info)
        self.assertIn(words, result.exception_info.exception_message)
        self.assertEqual(result.exception_info.exception_type, kind)

    def valid(self, path):
        validator = TrajectoryValidator()
        self.assertTrue(validator.validate(path), validator.get_errors())
        return json.loads(path.read_text())
