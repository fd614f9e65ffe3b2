"""agentctl against a real Ollama, which alone can tell how small its context is."""

import contextlib
import json
import subprocess
import urllib.request

from llama_server import PATIENCE_S, wait_for
from world import CACHE, World, free_port

OLLAMA = CACHE / "ollama/bin/ollama"
MODELFILE = f'''FROM {CACHE}/SmolLM2-360M-Instruct.gguf
TEMPLATE """{{{{ if .Tools }}}}<|im_start|>system
Tools: {{{{ range .Tools }}}}{{{{ .Function.Name }}}} {{{{ end }}}}<|im_end|>
{{{{ end }}}}{{{{ range .Messages }}}}<|im_start|>{{{{ .Role }}}}
{{{{ .Content }}}}{{{{ range .ToolCalls }}}}<tool_call>\
{{"name": "{{{{ .Function.Name }}}}", "arguments": {{{{ .Function.Arguments }}}}}}\
</tool_call>{{{{ end }}}}<|im_end|>
{{{{ end }}}}<|im_start|>assistant
"""
PARAMETER stop <|im_end|>
PARAMETER temperature 0
PARAMETER num_predict 40
'''


class Ollama(World):
    def setUp(self):
        super().setUp()
        self.env["OLLAMA_HOST"] = f"127.0.0.1:{free_port()}"
        self.env["OLLAMA_NO_CLOUD"] = "1"
        (self.root / "Modelfile").write_text(MODELFILE)
        # The model is too small to write a summary.
        (self.home / "settings.json").write_text(json.dumps({"compaction": {"enabled": False}}))

    @contextlib.contextmanager
    def serving(self, **variables):
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        with subprocess.Popen([OLLAMA, "serve"], env=self.env | variables, **quiet) as server:
            try:
                wait_for("Ollama starts", self.is_up)
                self.output(OLLAMA, "create", "small", "--file", self.root / "Modelfile")
                yield
            finally:
                server.terminate()

    def is_up(self):
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with contextlib.suppress(OSError), direct.open(f"http://{self.env['OLLAMA_HOST']}"):
            return True
        return False

    def ctl(self, *arguments):
        command = ["agentctl", *arguments, "--model", "ollama/small"]
        options = {"cwd": self.project, "env": self.env, "stdin": subprocess.DEVNULL, "text": True}
        return subprocess.run(command, capture_output=True, timeout=PATIENCE_S, **options)

    def window(self):
        return json.loads(self.ctl("config", "--json").stdout)["setup"]["contextWindow"]

    def test_the_real_context_is_known_and_never_overrun(self):
        with self.serving():
            first = self.ctl("run", "--thinking", "high", "Say hello.")
            self.assertTrue(first.stdout.strip(), first.stderr)
            self.assertIn("window of 4096 tokens", first.stderr)
            self.assertIn("takes no thinking level", first.stderr)
            self.assertEqual(self.window(), 4096)

            refused = self.ctl("run", "Count these: " + "word " * 5000)
            self.assertEqual(refused.returncode, 1)
            self.assertIn("OLLAMA_CONTEXT_LENGTH", refused.stderr)

        with self.serving(OLLAMA_CONTEXT_LENGTH="8192"):
            self.assertTrue(self.ctl("run", "Say hello.").stdout.strip())
            self.assertEqual(self.window(), 8192)
