"""Checks the manual's commands against `--help`, whether or not their blocks can run."""

import functools
import re
import subprocess
import unittest
from dataclasses import dataclass

from markdown import manual
from reader import BIN

QUOTED = re.compile(r"""'[^']*'|"(?:\\.|[^"\\])*\"""")
# A program at the start of a command, and its words up to the next operator or comment.
COMMAND = re.compile(
    r"(?:^|[|&;(])\s*(?:\w+=\S+ )*(agentctl|agentd) (.*?)(?= [|>#]| &&| -- |[;)]|$)", re.MULTILINE
)
OPTION = re.compile(r"^ {2,6}(?:(-\w), )?(--[\w-]+)( \[?<)?", re.MULTILINE)
SUBCOMMAND = re.compile(r"^  ([a-z][\w-]*)", re.MULTILINE)
# Prose and tables name these without `agentctl` in front.
SHORTENED = re.compile(r"(auth|chat|daemon|doctor|job|land|mcp|review|run|session|worktrees) ")
# The programs take these, but leave them out of their help.
UNLISTED = {"agentd --mode rpc", "agentd relay", "agentd stdio --over-ssh"}


class Usage(unittest.TestCase):
    def test_every_subcommand_and_flag_exists(self):
        wrong, unmentioned = [], set(UNLISTED)
        for place, [program, *words] in commands():
            text = " ".join([program, *words])
            if unlisted := {start for start in UNLISTED if text.startswith(start)}:
                unmentioned -= unlisted
            else:
                wrong += [f"{place}: {text}: {problem}" for problem in problems((program,), words)]
        self.assertFalse(wrong, "\n" + "\n".join(wrong))
        self.assertFalse(unmentioned, "these are in UNLISTED, and not in the manual")


def commands():
    """Each command's place and words, without the brackets of a synopsis."""
    for document in manual():
        for line, code in code_of(document):
            for program, words in COMMAND.findall(QUOTED.sub("TEXT", code.replace("\\\n", " "))):
                yield f"{document.name}:{line}", [program, *re.sub(r"[][…\\]", "", words).split()]


def code_of(document):
    for block in document.blocks("sh", "text", "yaml"):
        yield block.line, block.text
    for line, span in document.spans():
        yield line, f"agentctl {span}" if SHORTENED.match(span) else span


def problems(command, words):
    """`command` is the program with its subcommands so far. A synopsis may have `this|that`."""
    if not words:
        return
    known, [word, *rest] = help_of(command), words
    for choice in word.split("|"):
        if re.match(r"--?[a-z]", choice):
            flag, has_value, _ = choice.partition("=")
            if flag not in known.takes_value:
                yield f"`{' '.join(command)}` has no {flag}"
            elif known.takes_value[flag] and not has_value and rest and rest[0][0] != "-":
                yield from problems(command, rest[1:])
            else:
                yield from problems(command, rest)
        elif choice in known.subcommands:
            yield from problems((*command, choice), rest)
        elif known.subcommands and choice.isalpha() and choice.islower():
            yield f"`{' '.join(command)}` has no subcommand {choice}"
        else:
            yield from problems(command, rest)


@dataclass
class Help:
    subcommands: list
    # Each flag, and whether a value follows it.
    takes_value: dict


@functools.cache
def help_of(command):
    text = subprocess.check_output([BIN / command[0], *command[1:], "--help"], text=True)
    listed = text.partition("\nCommands:\n")[2].partition("\n\n")[0]
    takes_value = {}
    for short, long, value in OPTION.findall(text):
        takes_value |= dict.fromkeys([short or long, long], bool(value))
    return Help(SUBCOMMAND.findall(listed), takes_value)
