// Reads a unified diff, git's or an edit's, into files and numbered lines. It draws nothing.
import type { Hunk } from "agentd-client";

export interface PatchLine {
  kind: "added" | "removed" | "same" | "gap";
  text: string;
  before?: number;
  after?: number;
}

export interface PatchFile {
  path: string;
  lines: PatchLine[];
  /** What git says in place of lines, or beside them, such as that the file is binary. */
  remarks: string[];
}

export function linesOf({ oldStart, newStart, lines }: Hunk): PatchLine[] {
  let before = oldStart;
  let after = newStart;
  return lines.map((line) => {
    const text = line.slice(1).replace(/\r$/, "");
    if (line.startsWith("+")) return { kind: "added", text, after: after++ };
    if (line.startsWith("-")) return { kind: "removed", text, before: before++ };
    return { kind: "same", text, before: before++, after: after++ };
  });
}

export function parsePatch(patch: string): PatchFile[] {
  const files: PatchFile[] = [];
  const start = (path: string) =>
    files[files.push({ path, lines: [], remarks: [] }) - 1] as PatchFile;
  let file: PatchFile | undefined;
  // The hunk's counts tell a removed line that starts with "-- " from the next file's header.
  let [before, after, oldLeft, newLeft] = [0, 0, 0, 0];
  for (const line of patch.split("\n")) {
    const [sign, text] = [line[0], line.slice(1).replace(/\r$/, "")];
    const hunk = /^@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@/.exec(line);
    if (sign === "\\" || sign === undefined) continue;
    if (file && (oldLeft > 0 || newLeft > 0)) {
      const row: PatchLine = {
        kind: sign === "+" ? "added" : sign === "-" ? "removed" : "same",
        text,
      };
      if (sign !== "+") [row.before, oldLeft] = [before++, oldLeft - 1];
      if (sign !== "-") [row.after, newLeft] = [after++, newLeft - 1];
      file.lines.push(row);
    } else if (file && hunk) {
      [before, after] = [Number(hunk[1]), Number(hunk[3])];
      [oldLeft, newLeft] = [Number(hunk[2] ?? 1), Number(hunk[4] ?? 1)];
      if (file.lines.length > 0) file.lines.push({ kind: "gap", text: "" });
    } else if (line.startsWith("diff --git ")) {
      file = start(/ "?b\/(.*?)"?$/.exec(line)?.[1] ?? line);
    } else if (line.startsWith("--- ")) {
      if (!file || file.lines.length > 0) file = start(line.slice(4));
    } else if (/^(new file|deleted file|new mode|rename from|Binary)/.test(line)) {
      file?.remarks.push(
        line.startsWith("Binary") ? "binary" : line.replace(/ file mode \d+$/, ""),
      );
    }
  }
  return files;
}
