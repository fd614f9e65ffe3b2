"""The settings of the compared workloads: what the project is, and how the model is reached."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from mock_tls import Authority
from repository import INSTRUCTION, SOURCE_FILES, create_repository
from sample import Scratch


@dataclass(frozen=True)
class Setting:
    title: str
    prepare: Callable[[Path], Scratch]  # It is given an empty folder.


def plain(root: Path) -> Scratch:
    return Scratch(root).create()


def tls(root: Path) -> Scratch:
    scratch = Scratch(root, Authority.create(root / "authority"), INSTRUCTION).create()
    create_repository(scratch)
    return scratch


PLAIN = "plain"
SETTINGS = {
    PLAIN: Setting("Plain HTTP, in an empty folder", plain),
    "tls": Setting(f"TLS, in a git repository of {SOURCE_FILES:,} source files", tls),
}
