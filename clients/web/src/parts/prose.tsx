// A message of the daemon's as plain text, with what it has between backticks drawn as code.
import { visible } from "../text/visible";

/** Hidden characters are spelt out in code, and with `isExact` in the rest too. */
export function Prose({ text, isExact }: { text: string; isExact?: boolean }) {
  const parts = text.split(/`([^`\n]+)`/).map((part, index) => {
    if (index % 2 === 1) return <code class="span">{visible(part)}</code>;
    return isExact ? visible(part) : part;
  });
  return <>{parts}</>;
}
