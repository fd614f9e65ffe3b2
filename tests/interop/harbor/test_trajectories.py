"""Harbor's validator and its sums, on what `session export --format atif` writes."""

import json

from trials import Trials

# isort: split
from harbor.models.trajectories import Trajectory
from harbor.utils.trajectory_utils import compute_model_usage
from mock_model import HttpError, Message, ToolCall
from world import ROOT, World, calling


class Exports(World):
    valid = Trials.valid

    def export(self, session, *flags):
        out = self.root / "trajectory.json"
        self.output("agentctl", "session", "export", session, out, "--format", "atif", *flags)
        return self.valid(out)

    def test_pis_session_files_and_those_of_our_releases_are_valid(self):
        fixtures = ROOT / "tests/fixtures"
        files = [*fixtures.glob("pi/*.jsonl"), *fixtures.glob("session-*.jsonl")]
        files += [fixtures / f"{name}-v1.jsonl" for name in ("subagent", "receipt", "ledger")]
        self.assertGreater(len(files), 10)
        for file in files:
            with self.subTest(file.name):
                self.export(file)

    def test_a_session_with_everything_is_valid_and_harbor_sums_it_as_we_do(self):
        picture = ROOT / "docs/images/inbox.png"
        calls = [ToolCall("read", {"path": str(picture)}), ToolCall("bash", "{no json")]
        self.script(
            HttpError(503),
            Message("Looking.", calls),
            calling("subagent", tasks=["one", "two"]),
            *[Message("Found.")] * 2,
            Message("Done."),
            Message("Undone."),
            defaultTools=["+subagents"],
            retry={"baseDelayMs": 1},
            compaction={"keepRecentTokens": 1},
        )
        self.output("agentctl", "run", "--on-ask", "allow", f"@{picture}", "go")
        self.output("agentctl", "session", "shell", ".", "echo mine")
        (self.root / "summary").write_text("So far.")
        self.output("agentctl", "session", "compact", ".", "--summary-file", self.root / "summary")
        self.output("agentctl", "run", "--continue", "more")
        self.output("agentctl", "session", "undo", ".")

        redacted = Trajectory.model_validate(self.export(".", "--redact"))
        self.assertFalse(redacted.has_multimodal_content())
        exported = self.export(".")
        self.assertNotIn("Undone.", json.dumps(exported))
        self.assertIn("context_management", json.dumps(exported))
        trajectory = Trajectory.model_validate(exported)
        self.assertEqual(len(trajectory.subagent_trajectories), 2)
        self.assertTrue(trajectory.has_multimodal_content())
        for image in (self.root / "images").iterdir():
            self.assertEqual(image.read_bytes()[:4], b"\x89PNG")

        [summed] = compute_model_usage(trajectory).values()
        totals = trajectory.final_metrics
        self.assertEqual((summed.n_input_tokens, totals.total_prompt_tokens), (500, 500))
        self.assertAlmostEqual(summed.cost_usd, totals.total_cost_usd)
