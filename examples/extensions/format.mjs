#!/usr/bin/env node
// Formats each file that the model edits or writes, and tells the model if that changed it.
//
//   agentctl run -e format.mjs --flag format="npx prettier --write --ignore-unknown" "…"
import { execFile } from "node:child_process";
import { readFile } from "node:fs/promises";
import { homedir } from "node:os";
import { resolve } from "node:path";
import { promisify } from "node:util";
import { Extension } from "agentd-client/extension";

const extension = new Extension();
const formatter = extension.flag("format", "A command that formats the file named after it");

extension.on("toolResult", async ({ name, arguments: { path }, content, isError }, signal) => {
  const command = formatter();
  if (typeof command !== "string" || isError || !["edit", "write"].includes(name)) return;
  const remark = (text) => ({ content: [...content, { type: "text", text }] });
  const file = resolve(path.replace(/^@/, "").replace(/^~(?=\/)/, homedir()));
  const before = await readFile(file);
  try {
    // The model chose the path, so it is an argument and never a part of the script.
    await promisify(execFile)("sh", ["-c", `${command} "$1"`, "sh", file], { signal });
  } catch (error) {
    return remark(`The formatter failed: ${(error.stderr || error.message).trim().slice(0, 2000)}`);
  }
  if (!before.equals(await readFile(file))) {
    return remark("The formatter changed the file. Read it again before you edit it.");
  }
});

extension.run();
