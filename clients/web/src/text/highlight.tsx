// Highlights code as elements, from the highlighter's tree and never from its HTML.
import core from "highlight.js/lib/core";
import bash from "highlight.js/lib/languages/bash";
import cpp from "highlight.js/lib/languages/cpp";
import css from "highlight.js/lib/languages/css";
import diff from "highlight.js/lib/languages/diff";
import go from "highlight.js/lib/languages/go";
import ini from "highlight.js/lib/languages/ini";
import java from "highlight.js/lib/languages/java";
import json from "highlight.js/lib/languages/json";
import python from "highlight.js/lib/languages/python";
import ruby from "highlight.js/lib/languages/ruby";
import rust from "highlight.js/lib/languages/rust";
import sql from "highlight.js/lib/languages/sql";
import typescript from "highlight.js/lib/languages/typescript";
import xml from "highlight.js/lib/languages/xml";
import yaml from "highlight.js/lib/languages/yaml";
import type { ComponentChildren } from "preact";

type Node = string | { scope?: string; children: Node[] };

/** Some grammars take quadratic time on a long input. */
const MAX_CHARS = 20_000;

const grammars = {
  bash,
  cpp,
  css,
  diff,
  go,
  ini,
  java,
  json,
  python,
  ruby,
  rust,
  sql,
  typescript,
  xml,
  yaml,
};
for (const [name, grammar] of Object.entries(grammars)) core.registerLanguage(name, grammar);
core.registerAliases(["javascript", "js", "jsx", "mjs", "cjs"], { languageName: "typescript" });
core.registerAliases(["c", "h"], { languageName: "cpp" });
core.registerAliases(["shell"], { languageName: "bash" });

/** `language` may be a name or a file's extension. */
export function highlight(code: string, language = ""): ComponentChildren {
  if (code.length > MAX_CHARS || !core.getLanguage(language)) return code;
  const { _emitter, errorRaised } = core.highlight(code, { language, ignoreIllegals: true });
  return errorRaised ? code : draw((_emitter as unknown as { root: Node }).root);
}

export const languageOf = (path: string) => /\.(\w+)$/.exec(path)?.[1];

function draw(node: Node): ComponentChildren {
  if (typeof node === "string") return node;
  const children = node.children.map(draw);
  return node.scope ? <span class={`hl-${node.scope.split(".")[0]}`}>{children}</span> : children;
}
