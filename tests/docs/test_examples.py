"""Runs each page's `sh` blocks in order, and compares what they print with what the page shows."""

import contextlib
import os
import re
import unittest
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import shop
from frontend import PATIENCE
from markdown import Document, manual
from pages import PAGES, Page
from reader import Reader
from scripted import Collector, ScriptedModel

CHOSEN = os.environ["PAGES"].split()
# Ids of sessions, entries and commits, and times.
VARYING = re.compile(r"\b[0-9a-f]{7,}[0-9a-f-]*\b|just now|\d+ ?\w+ ago")


class Examples(unittest.TestCase):
    def test_every_declaration_matches_a_block(self):
        stale = []
        for name, page in PAGES.items():
            blocks = Document(name).blocks("sh")
            running = [block for block in blocks if not matching(page.cannot_run, block)]
            shown = [block for block in running if block.output]
            for declared, candidates in [
                (page.cannot_run, blocks),
                ([*page.before, *page.answers, *page.after], running),
                (page.illustrated, shown),
            ]:
                for words in declared:
                    if not any(words in block.text for block in candidates):
                        stale.append(f"{name}: {words}")
        self.assertEqual(stale, [], "these are in pages.py, and match no block")

    def test_the_blocks_run_as_written(self):
        documents = [Document(name) for name in CHOSEN] or manual()
        with ThreadPoolExecutor(4) as pool:
            readings = [(document, pool.submit(follow, document)) for document in documents]
            for document, reading in readings:
                with self.subTest(document.name):
                    reading.result()


def follow(document):
    page = PAGES.get(document.name, Page())
    blocks = [block for block in document.blocks("sh") if not matching(page.cannot_run, block)]
    if not blocks:
        return
    with contextlib.ExitStack() as stack:
        model = stack.enter_context(ScriptedModel(page.script, page.model_port))
        collector = stack.enter_context(Collector()) if page.sends_traces else None
        reader = stack.enter_context(Reader(model.url, page.files, page.settings))
        reader.write(shop.UNCOMMITTED)
        for block in blocks:
            try:
                run(block, page, reader)
            except AssertionError as error:
                error.add_note(f"in the block at {document.name}:{block.line}:\n{block.text}")
                raise
        assert not model.invalid, f"the model was sent {model.invalid}"
        assert not model.unplayed, f"the script was not played to its end for {model.unplayed}"
        assert not collector or collector.has_trace.wait(PATIENCE), "the collector got no trace"
        for name, text in shop.UNCOMMITTED.items():
            assert reader.read(name) == text, f"the reader's uncommitted {name} has changed"
        assert shop.SECRET not in reader.git("log", "--all", "--patch"), ".env was committed"


def run(block, page, reader):
    for prepare in matching(page.before, block):
        prepare(reader)
    answers = {}
    for declared in matching(page.answers, block):
        answers |= declared
    status, screen = reader.paste(block.text, answers)
    if CHOSEN:
        print(f"\n{block.text}{'-' * 20}\n{screen}", flush=True)
    assert status == 0, f"the exit status is {status}, after:\n{screen}"
    if block.output and not matching(page.illustrated, block):
        check_shown(block.output, screen)
    for check in matching(page.after, block):
        check(reader, screen)


def check_shown(shown, screen):
    """The page may leave lines out, and agents may finish in any order."""
    missing = Counter(lines_of(shown)) - Counter(lines_of(screen))
    assert not missing, f"the page shows {list(missing)}, but the output is:\n{screen}"


def lines_of(text):
    return [line.rstrip() for line in VARYING.sub("…", text).splitlines()]


def matching(declarations, block):
    return [value for words, value in declarations.items() if words in block.text]
