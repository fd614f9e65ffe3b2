"""Reads as much Markdown as the tests need: blocks, code spans, links and anchors."""

import re
import subprocess
import textwrap
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
FENCE = re.compile(r"^ *(`{3,})(\w*)\n(.*?)^ *\1$", re.MULTILINE | re.DOTALL)
SPAN = re.compile(r"(?<!`)(`+)(?!`)(.+?)(?<!`)\1(?!`)", re.DOTALL)
LINK = re.compile(r"\]\(([^)\s]+)[^)]*\)|^\[[^\]]+\]: +(\S+)", re.MULTILINE)
HEADING = re.compile(r"^#+ +(.+)$", re.MULTILINE)


@dataclass
class Block:
    line: int
    language: str
    text: str
    # The `text` block that follows with no prose in between, which shows what this block prints.
    output: str | None = None


class Document:
    def __init__(self, name):
        self.name, self.path = name, ROOT / name
        self.source = self.path.read_text()
        self.prose = FENCE.sub(blank, self.source)

    def blocks(self, *languages):
        blocks, end = [], 0
        for match in FENCE.finditer(self.source):
            block = Block(line_of(match), match[2], textwrap.dedent(match[3]))
            if blocks and block.language == "text" and self.source[end : match.start()].isspace():
                blocks[-1].output = block.text
            blocks.append(block)
            end = match.end()
        return [block for block in blocks if block.language in languages]

    def spans(self):
        """Each piece of inline code, after its line's number."""
        return [(line_of(match), " ".join(match[2].split())) for match in SPAN.finditer(self.prose)]

    def links(self):
        """Each link's target, after its line's number."""
        matches = LINK.finditer(SPAN.sub(blank, self.prose))
        return [(line_of(match), match[1] or match[2]) for match in matches]

    def anchors(self):
        """The headings' anchors, as GitHub makes them."""
        anchors, seen = set(), Counter()
        for heading in HEADING.findall(self.prose):
            words = re.sub(r"\]\([^)]*\)", "", heading).strip().lower()
            anchor = re.sub(r"[^\w -]", "", words).replace(" ", "-")
            anchors.add(f"{anchor}-{seen[anchor]}" if seen[anchor] else anchor)
            seen[anchor] += 1
        return anchors


def documents():
    """All the Markdown that git tracks or would track, except test data."""
    command = ["git", "ls-files", "--cached", "--others", "--exclude-standard", "*.md"]
    names = subprocess.check_output(command, cwd=ROOT, text=True).splitlines()
    return [Document(name) for name in sorted(names) if not name.startswith("tests/fixtures/")]


def manual():
    return [
        page for page in documents() if page.name == "README.md" or page.name.startswith("docs/")
    ]


def blank(match):
    """Keeps only the line breaks, so that the lines after the match keep their numbers."""
    return "\n" * match[0].count("\n")


def line_of(match):
    return match.string.count("\n", 0, match.start()) + 1
