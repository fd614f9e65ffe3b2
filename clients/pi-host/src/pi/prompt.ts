// Pi's `systemPromptOptions`, and the sections of the system prompt that changes to them come to.
import { dirname } from "node:path";
import type { SkillInfo } from "agentd-client/protocol";

export interface PromptOptions {
  cwd: string;
  customPrompt?: string;
  forceSystemPrompt?: string;
  appendSystemPrompt: string;
  promptGuidelines: string[];
  sections: Record<string, string>;
  selectedTools: string[];
  hiddenTools: string[];
  toolSnippets: object;
  toolGuidelines: object;
  contextFiles: object[];
  skills: object[];
}

/** The daemon builds its prompt from its own settings, whatever these say. */
export const READ_ONLY = [
  "cwd",
  "selectedTools",
  "hiddenTools",
  "toolSnippets",
  "toolGuidelines",
  "contextFiles",
  "skills",
] as const;

export function promptOptions(
  cwd: string,
  tools: string[],
  skills: SkillInfo[],
  sections: Record<string, string> = {},
): PromptOptions {
  return {
    cwd,
    appendSystemPrompt: sections.addendum?.replace(/^<addendum>\n|\n<\/addendum>$/g, "") ?? "",
    promptGuidelines: [],
    sections: {},
    selectedTools: [...tools],
    hiddenTools: [],
    toolSnippets: {},
    toolGuidelines: {},
    contextFiles: [],
    skills: skills.map(({ name, description, path, offered }) => ({
      name,
      description,
      filePath: path,
      baseDir: dirname(path),
      disableModelInvocation: !offered,
    })),
  };
}

/** Those that differ from `original`. `null` deletes one. */
export function changedSections(
  options: PromptOptions,
  original: Record<string, string>,
): Record<string, string | null> {
  const tagged = (name: string, text: string) => `<${name}>\n${text}\n</${name}>`;
  const { customPrompt, appendSystemPrompt } = options;
  const wanted: Record<string, string | null> = {
    addendum: appendSystemPrompt ? tagged("addendum", appendSystemPrompt) : null,
  };
  if (customPrompt) wanted.preamble = String(customPrompt);
  const rules = options.promptGuidelines.map((rule) => `- ${rule}`).join("\n");
  for (const [name, text] of Object.entries({ rules, ...options.sections })) {
    if (text) wanted[name] = tagged(name, text);
  }
  const differs = ([name, text]: [string, string | null]) => text !== (original[name] ?? null);
  return Object.fromEntries(Object.entries(wanted).filter(differs));
}
