// Markdown as elements. HTML in it stays text, and an image is only ever a link.
import { Lexer, type MarkedToken, type Token, type Tokens } from "marked";
import { type ComponentChildren, h } from "preact";
import { useMemo, useRef } from "preact/hooks";
import { CopyButton } from "../parts/controls";
import { highlight } from "./highlight";

const NAMED: Record<string, string> = {
  amp: "&",
  lt: "<",
  gt: ">",
  quot: '"',
  apos: "'",
  nbsp: "\u00a0",
};

export function Markdown({ text }: { text: string }) {
  const earlier = useRef<Token[]>([]);
  const tokens = useMemo(() => (earlier.current = extend(earlier.current, text)), [text]);
  return (
    <div class="markdown">
      {tokens.map((token, index) => (
        <Block key={index} token={token} />
      ))}
    </div>
  );
}

/** While a reply streams, only its last block is drawn again. */
function Block({ token }: { token: Token }) {
  return useMemo(() => <>{draw(token, 0)}</>, [token.raw]);
}

/** More text can change only the last block, and the list or table before a blank line. */
function extend(earlier: Token[], text: string): Token[] {
  const settled = earlier.slice(0, -3);
  const start = settled.map(({ raw }) => raw).join("");
  return text.startsWith(start) ? [...settled, ...lex(text.slice(start.length))] : lex(text);
}

function lex(text: string): Token[] {
  const plain: Token[] = [{ type: "html", raw: text, text, block: true }];
  // The lexer's time grows with the square of such a depth.
  if (/(> ?){100}/.test(text)) return plain;
  try {
    return Lexer.lex(text, { gfm: true });
  } catch {
    // Other nesting without end overflows its stack.
    return plain;
  }
}

const MAX_DEPTH = 32;

function draw(given: Token, depth: number): ComponentChildren {
  const token = given as MarkedToken;
  const all = (tokens: Token[]) => tokens.map((inner) => draw(inner, depth + 1));
  if (depth > MAX_DEPTH) return token.raw;
  switch (token.type) {
    case "space":
    case "def":
      return null;
    case "paragraph":
      return <p>{all(token.tokens)}</p>;
    case "heading":
      // The page's own headings come first in the outline.
      return h(`h${Math.min(token.depth + 2, 6)}`, null, all(token.tokens));
    case "blockquote":
    case "strong":
    case "em":
    case "del":
      return h(token.type, null, all(token.tokens));
    case "br":
    case "hr":
      return h(token.type, null);
    case "list": {
      const items = token.items.map((item) => <li>{all(item.tokens)}</li>);
      return token.ordered ? <ol start={Number(token.start)}>{items}</ol> : <ul>{items}</ul>;
    }
    case "checkbox":
      return <input type="checkbox" checked={token.checked} disabled aria-label="Done" />;
    case "table":
      return table(token, all);
    case "code":
      return (
        <div class="code">
          <pre>
            <code>{highlight(token.text, token.lang?.split(/[\s,]/)[0])}</code>
          </pre>
          <CopyButton text={token.text} />
        </div>
      );
    case "codespan":
      return <code>{token.text}</code>;
    case "link":
      return link(token.href, all(token.tokens));
    case "image":
      return link(token.href, `[image${token.text && `: ${token.text}`}]`);
    case "text":
      return token.tokens ? all(token.tokens) : decode(token.text);
    case "escape":
      return token.text;
    case "html":
      return token.block ? <p class="literal">{token.raw.trimEnd()}</p> : token.raw;
    default:
      return given.raw;
  }
}

function table({ header, rows }: Tokens.Table, all: (tokens: Token[]) => ComponentChildren) {
  const cells = (tag: "th" | "td", row: Tokens.TableCell[]) => (
    <tr>{row.map((cell) => h(tag, { class: cell.align ?? undefined }, all(cell.tokens)))}</tr>
  );
  return (
    <div class="scrolls">
      <table>
        <thead>{cells("th", header)}</thead>
        <tbody>{rows.map((row) => cells("td", row))}</tbody>
      </table>
    </div>
  );
}

function link(href: string, children: ComponentChildren) {
  if (!/^(https?:\/\/|mailto:)/i.test(href)) return children;
  return (
    <a href={href} title={href} target="_blank" rel="noopener noreferrer">
      {children}
    </a>
  );
}

function decode(text: string): string {
  return text.replace(
    /&(amp|lt|gt|quot|apos|nbsp);/g,
    (whole, name: string) => NAMED[name] ?? whole,
  );
}
