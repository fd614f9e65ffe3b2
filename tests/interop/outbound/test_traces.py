"""Traces, read by OpenTelemetry's own decoder and held against its list of attributes."""

import base64
import json
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer

from google.protobuf import json_format
from mock_model import MODEL_ID, HttpError, Message
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.trace.v1.trace_pb2 import Span, Status
from opentelemetry.semconv._incubating.attributes import gen_ai_attributes
from opentelemetry.semconv.attributes import error_attributes, server_attributes
from world import World, calling

CONVENTIONAL = {
    value
    for module in (gen_ai_attributes, error_attributes, server_attributes)
    for name, value in vars(module).items()
    if name.isupper()
}


def from_json(body):
    """OTLP's JSON differs from protobuf's in that ids are hexadecimal."""

    def with_base64_ids(fields):
        for key in {"traceId", "spanId", "parentSpanId"} & fields.keys():
            fields[key] = base64.b64encode(bytes.fromhex(fields[key])).decode()
        return fields

    fields = json.loads(body, object_hook=with_base64_ids)
    return json_format.ParseDict(fields, ExportTraceServiceRequest())


def plain(value):
    inner = getattr(value, value.WhichOneof("value"))
    return [plain(item) for item in inner.values] if value.HasField("array_value") else inner


def attributes(holder):
    return {pair.key: plain(pair.value) for pair in holder.attributes}


class Traces(World):
    def export(self, **variables):
        """Runs one prompt, and returns its resource's attributes and its spans."""
        posts = []

        class Collector(BaseHTTPRequestHandler):
            def do_POST(self):
                body = self.rfile.read(int(self.headers["content-length"]))
                posts.append((self.path, self.headers["content-type"], body))
                self.send_response(200)
                self.end_headers()

            def log_message(self, *_):
                pass

        server = self.enterContext(HTTPServer(("127.0.0.1", 0), Collector))
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        self.addCleanup(server.shutdown)
        replies = [HttpError(503), calling("bash", command="echo héllo"), Message("It said so.")]
        self.script(*replies, retry={"baseDelayMs": 1})
        self.env |= variables
        self.env["OTEL_EXPORTER_OTLP_ENDPOINT"] = f"http://127.0.0.1:{server.server_port}/otlp/"
        self.started = time.time_ns()
        self.output("agentctl", "run", "--standalone", "Say hello")

        from_protobuf = ExportTraceServiceRequest.FromString
        decoders = {"application/x-protobuf": from_protobuf, "application/json": from_json}
        self.assertEqual({path for path, _, _ in posts}, {"/otlp/v1/traces"})
        self.kinds = {kind for _, kind, _ in posts}
        batches = [decoders[kind](body).resource_spans[0] for _, kind, body in posts]
        spans = [span for batch in batches for span in batch.scope_spans[0].spans]
        for span in spans:
            theirs = {key for key in attributes(span) if not key.startswith("agentd.")}
            self.assertLessEqual(theirs, CONVENTIONAL)
        return attributes(batches[0].resource), spans

    def check_shape(self, spans):
        refused, asked, called, answered, run = spans
        chat = (f"chat {MODEL_ID}", Span.SPAN_KIND_CLIENT)
        tool = ("execute_tool bash", Span.SPAN_KIND_INTERNAL)
        agent = ("invoke_agent agentd", Span.SPAN_KIND_INTERNAL)
        self.assertEqual([(it.name, it.kind) for it in spans], [chat, chat, tool, chat, agent])
        self.assertEqual((len(run.trace_id), len(run.span_id), run.parent_span_id), (16, 8, b""))
        self.assertEqual(len({span.span_id for span in spans}), 5)
        times = [self.started, run.start_time_unix_nano]
        for span in spans[:-1]:
            self.assertEqual((span.trace_id, span.parent_span_id), (run.trace_id, run.span_id))
            times += [span.start_time_unix_nano, span.end_time_unix_nano]
        times += [run.end_time_unix_nano, time.time_ns()]
        self.assertEqual(times, sorted(times))
        self.assertEqual(refused.status.code, Status.STATUS_CODE_ERROR)
        self.assertEqual(answered.status.code, Status.STATUS_CODE_UNSET)
        expected = {
            "gen_ai.operation.name": "chat",
            "gen_ai.conversation.id": attributes(run)["gen_ai.conversation.id"],
            "gen_ai.provider.name": "mock",
            "gen_ai.request.model": MODEL_ID,
            "gen_ai.request.stream": True,
            "gen_ai.response.finish_reasons": ["tool_call"],
            "gen_ai.usage.input_tokens": 100,
            "gen_ai.usage.output_tokens": 10,
            "server.address": "127.0.0.1",
        }
        self.assertEqual({key: attributes(asked)[key] for key in expected}, expected)
        self.assertAlmostEqual(attributes(asked)["agentd.cost"], 0.00012)
        self.assertEqual(attributes(called)["gen_ai.tool.name"], "bash")
        self.assertEqual(attributes(run)["gen_ai.usage.input_tokens"], 200)

    def test_protobuf_without_content(self):
        resource, spans = self.export(OTEL_RESOURCE_ATTRIBUTES="team=a%20b")
        self.assertEqual(self.kinds, {"application/x-protobuf"})
        self.check_shape(spans)
        self.assertEqual((resource["service.name"], resource["team"]), ("agentd", "a b"))
        self.assertNotRegex(str(spans), "llo|said")

    def test_json_with_content(self):
        resource, spans = self.export(
            OTEL_EXPORTER_OTLP_PROTOCOL="http/json",
            OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT="SPAN_ONLY",
            OTEL_SERVICE_NAME="nightly",
        )
        self.assertEqual(self.kinds, {"application/json"})
        self.check_shape(spans)
        self.assertEqual(resource["service.name"], "nightly")
        call_id = attributes(spans[2])["gen_ai.tool.call.id"]
        call = {"name": "bash", "arguments": {"command": "echo héllo"}}
        result = {"type": "tool_call_response", "id": call_id, "response": "héllo\n"}
        answered = attributes(spans[3])
        self.assertEqual(
            json.loads(answered["gen_ai.input.messages"]),
            [
                {"role": "user", "parts": [{"type": "text", "content": "Say hello"}]},
                {"role": "assistant", "parts": [{"type": "tool_call", "id": call_id} | call]},
                {"role": "tool", "parts": [result]},
            ],
        )
        parts = [{"type": "text", "content": "It said so."}]
        self.assertEqual(
            json.loads(answered["gen_ai.output.messages"]),
            [{"role": "assistant", "parts": parts, "finish_reason": "stop"}],
        )
