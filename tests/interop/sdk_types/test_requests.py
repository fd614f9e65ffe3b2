"""Our requests, as literals that TypeScript holds against each vendor's own types.

A literal may have no member that its type lacks, so a misspelt or invented one fails too.
"""

import json
import subprocess
import tempfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from world import CACHE, World

SDKS = CACHE / "sdk-types"
PIXEL = bytes.fromhex(
    "89504e470d0a1a0a0000000d4948445200000001000000010802000000907753de"
    "0000000c49444154789c63606060000000040001f61738550000000049454e44ae426082"
)
HEAD = """
import type Anthropic from "@anthropic-ai/sdk";
import type * as Google from "@google/genai";
import type OpenAI from "openai";

// Google's SDK has enums where the wire has their strings, and wraps the request in its own way.
type Wire<T> = T extends string ? `${T}` : T extends object ? { [K in keyof T]: Wire<T[K]> } : T;
type Gemini = Wire<{
  contents: Google.Content[];
  systemInstruction: Google.Content;
  tools: Google.Tool[];
  generationConfig: Google.GenerationConfig;
}>;
type Messages = Anthropic.Beta.MessageCreateParamsStreaming;
type Responses = OpenAI.Responses.ResponseCreateParamsStreaming;
type Chat = OpenAI.Chat.ChatCompletionCreateParamsStreaming;
"""
# The model enables a group, reads an image, fails a call, and answers.
CALLS = [
    ("enable_tools", {"groups": ["search"]}),
    ("read", {"path": "pixel.png"}),
    ("read", {"path": "missing"}),
    None,
]


def messages_reply(number, call):
    blocks = [
        {"type": "thinking", "thinking": "so", "signature": "s"},
        {"type": "text", "text": "ok"},
    ]
    if call:
        blocks.append({"type": "tool_use", "id": f"t{number}", "name": call[0], "input": call[1]})
    for index, block in enumerate(blocks):
        yield {"type": "content_block_start", "index": index, "content_block": block}
    yield {"type": "message_stop"}


def responses_reply(number, call):
    text = {"type": "output_text", "text": "ok"}
    output = [
        {"type": "reasoning", "id": f"rs_{number}", "summary": [], "encrypted_content": "e"},
        {"type": "message", "id": f"msg_{number}", "phase": "commentary", "content": [text]},
    ]
    if call:
        ids = {"id": f"fc_{number}", "call_id": f"c{number}"}
        output.append(
            {"type": "function_call", "name": call[0], "arguments": json.dumps(call[1])} | ids
        )
    yield {"type": "response.completed", "response": {"output": output}}


def chat_reply(number, call):
    delta = {"content": "ok"}
    if call:
        function = {"name": call[0], "arguments": json.dumps(call[1])}
        delta["tool_calls"] = [{"id": f"c{number}", "function": function}]
    yield {"choices": [{"delta": delta, "finish_reason": "stop"}]}


def gemini_reply(_, call):
    parts = [{"text": "so", "thought": True, "thoughtSignature": "s"}, {"text": "ok"}]
    if call:
        parts.append({"functionCall": {"name": call[0], "args": call[1]}, "thoughtSignature": "s"})
    yield {"candidates": [{"content": {"parts": parts}, "finishReason": "STOP"}]}


# A provider, a model, the API if it is not the provider's usual one, the type, and the server.
CASES = [
    ("anthropic", "claude-sonnet-5-5", None, "Messages", messages_reply),
    ("anthropic", "claude-haiku-4-5", None, "Messages", messages_reply),
    ("openai", "gpt-6.2-sol", None, "Responses", responses_reply),
    ("openai", "gpt-4.1", None, "Responses", responses_reply),
    ("openai", "gpt-5.5", "openai-completions", "Chat", chat_reply),
    ("google", "gemini-3.8-flash", None, "Gemini", gemini_reply),
    ("google", "gemini-2.5-flash", None, "Gemini", gemini_reply),
]


class Requests(World):
    def bodies(self, provider, model, api, reply):
        bodies = []

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                events = reply(len(bodies), CALLS[len(bodies)])
                bodies.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
                self.send_response(200)
                self.end_headers()
                self.wfile.write("".join(f"data: {json.dumps(it)}\n\n" for it in events).encode())

            def log_message(self, *_):
                pass

        with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
            threading.Thread(target=server.serve_forever, daemon=True).start()
            fields = {"baseUrl": f"http://127.0.0.1:{server.server_port}/v1", "apiKey": "none"}
            providers = {provider: fields | ({"api": api} if api else {})}
            (self.home / "models.json").write_text(json.dumps({"providers": providers}))
            self.output("agentctl", "run", "--model", f"{provider}/{model}", "@pixel.png", "go")
            server.shutdown()
        self.assertEqual(len(bodies), len(CALLS))
        return bodies

    def complaints(self, declarations):
        with tempfile.TemporaryDirectory(dir=SDKS) as folder:
            (Path(folder) / "requests.mts").write_text(HEAD + "\n".join(declarations))
            flags = [
                "--ignoreConfig",
                "--noEmit",
                "--strict",
                "--skipLibCheck",
                "--module",
                "nodenext",
            ]
            command = [SDKS / "node_modules/.bin/tsc", *flags, "requests.mts"]
            return subprocess.run(command, cwd=folder, capture_output=True, text=True).stdout

    def test_every_request_fits_its_vendors_types(self):
        (self.project / "pixel.png").write_bytes(PIXEL)
        declarations = []
        for provider, model, api, kind, reply in CASES:
            for body in self.bodies(provider, model, api, reply):
                literal = json.dumps(body, indent=1)
                declarations.append(f"export const r{len(declarations)}: {kind} = {literal};")
        complaints = self.complaints(declarations)
        self.assertFalse(complaints, complaints)

    def test_an_invented_member_does_not(self):
        body = {"model": "m", "stream": True, "messages": [], "max_tokenz": 1}
        self.assertIn(
            "max_tokenz", self.complaints([f"export const r: Chat = {json.dumps(body)};"])
        )
