// Writes session files, for histories that are too long or too old to come from a run.
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";

/** Returns the file's path. Each of `messages` may have a `timestamp`. */
export function writeSession({ home }, { id, cwd, name, messages }) {
  const folder = join(home, "sessions", `--${cwd.slice(1).replaceAll("/", "-")}--`);
  const start = messages[0].timestamp ?? Date.now();
  const lines = [
    { type: "session", version: 3, id, timestamp: new Date(start).toISOString(), cwd },
  ];
  const bodies = [
    { type: "session_info", name },
    ...messages.map((message) => ({ type: "message", message })),
  ];
  const idOf = (index) => (index < 0 ? null : index.toString(16).padStart(8, "0"));
  bodies.forEach((body, index) => {
    const timestamp = new Date(body.message?.timestamp ?? start).toISOString();
    lines.push({ id: idOf(index), parentId: idOf(index - 1), timestamp, ...body });
  });
  mkdirSync(folder, { recursive: true });
  const path = join(folder, `${new Date(start).toISOString().replace(/[:.]/g, "-")}_${id}.jsonl`);
  writeFileSync(path, lines.map((line) => `${JSON.stringify(line)}\n`).join(""));
  return path;
}

export const prompt = (text, timestamp) => ({
  role: "user",
  content: [{ type: "text", text }],
  timestamp,
});

export function reply(content, more) {
  const blocks = typeof content === "string" ? [{ type: "text", text: content }] : content;
  return {
    role: "assistant",
    content: blocks,
    api: "openai-completions",
    provider: "mock",
    model: "scripted",
    ...more,
  };
}

/** Four entries to a round: a prompt, an edit, its diff, and an answer with a list and code. */
export function longHistory(entries) {
  return Array.from({ length: entries / 4 }, (_, round) => {
    const patch = `--- a.rs\n+++ a.rs\n@@ -1,3 +1,3 @@\n fn limit() -> u32 {\n-    ${round}\n+    ${round + 1}\n }\n`;
    const call = {
      type: "toolCall",
      id: `call${round}`,
      name: "edit",
      arguments: { path: "a.rs" },
    };
    return [
      prompt(`Prompt ${round}.`),
      reply([call], { stopReason: "toolUse" }),
      {
        role: "toolResult",
        toolCallId: call.id,
        toolName: "edit",
        content: [{ type: "text", text: "Done" }],
        details: { patch },
      },
      reply(
        `Answer ${round}. The **limit** is raised:\n\n- in \`a.rs\`\n- and nowhere else\n\n\`\`\`rust\nassert_eq!(limit(), ${round + 1});\n\`\`\``,
      ),
    ];
  }).flat();
}
