"""Finds agentd's two programs on the host. Knows nothing of Harbor."""

import os
import shutil
import sysconfig
import tarfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory

PROGRAMS = ("agentd", "agentctl")
ADVICE = "name agentd's static Linux archive, or its folder, with `--ak binaries=PATH`"
_ELF_MAGIC = b"\x7fELF"


@contextmanager
def located(named: str | None) -> Iterator[dict[str, Path]]:
    """Gives each program's file by its name. Those from an archive last until the block ends."""
    with TemporaryDirectory(prefix="agentd-harbor-") as scratch:
        if named is None:
            files = {name: _on_path(name) for name in PROGRAMS}
        elif (source := Path(named).expanduser()).is_dir():
            files = {name: _in_folder(source, name) for name in PROGRAMS}
        else:
            files = _unpacked(source, Path(scratch))
        for file in files.values():
            with file.open("rb") as program:
                if program.read(len(_ELF_MAGIC)) != _ELF_MAGIC:
                    raise ValueError(f"{file} is not a Linux program; {ADVICE}")
        yield files


def _on_path(name: str) -> Path:
    # A wheel that is installed beside Harbor puts its programs in a folder that may not be on PATH.
    folders = [*os.get_exec_path(), sysconfig.get_path("scripts")]
    found = shutil.which(name, path=os.pathsep.join(folders))
    if found is None:
        raise ValueError(f"there is no {name} on PATH; {ADVICE}")
    return Path(found).resolve()


def _in_folder(folder: Path, name: str) -> Path:
    for file in (folder / name, folder / "bin" / name):
        if file.is_file():
            return file.resolve()
    raise ValueError(f"{folder} has neither {name} nor bin/{name}; {ADVICE}")


def _unpacked(archive: Path, folder: Path) -> dict[str, Path]:
    """Takes only the content of the two programs, so no path in the archive is ever written to."""
    files = {}
    try:
        with tarfile.open(archive) as members:
            for member in members:
                path = PurePosixPath(member.name)
                # The archive also has a completion script that is named agentctl.
                is_program = path.name in PROGRAMS and path.parent.name in ("bin", "")
                if is_program and member.isfile() and (content := members.extractfile(member)):
                    files[path.name] = folder / path.name
                    with files[path.name].open("wb") as copy:
                        shutil.copyfileobj(content, copy)
    except (OSError, EOFError, tarfile.TarError) as error:
        problem = error.strerror if isinstance(error, OSError) else "it is no whole tar archive"
        raise ValueError(f"cannot read {archive}: {problem}; {ADVICE}") from error
    for name in PROGRAMS:
        if name not in files:
            raise ValueError(f"{archive} has no bin/{name}; {ADVICE}")
    return files
