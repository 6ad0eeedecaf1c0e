"""Puts a finished export in its place, so that the old one or the new one is there, and whole."""

import contextlib
import ctypes
import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

AT_FDCWD, RENAME_EXCHANGE = -100, 2


@contextlib.contextmanager
def staged(path: Path) -> Iterator[Path]:
    """Gives a path to write a file or a folder to, which then takes the place of `path`.

    What is replaced keeps its permissions, and a folder keeps its other files.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".export", dir=path.parent) as scratch:
        new = Path(scratch, "new", path.name)
        new.parent.mkdir()
        yield new
        if not path.is_dir():
            _replace(new, path)
            return
        # Several files cannot change at once, so a hard-linked copy takes the path while the folder
        # is updated. The folder is then swapped back, as it may be a working directory.
        aside = Path(scratch, "aside")
        shutil.copytree(path, aside, symlinks=True, copy_function=_link)
        _exchange(path, aside)
        for file in [file for file in new.rglob("*") if file.is_file()]:
            _replace(file, aside / file.relative_to(new))
        _exchange(path, aside)


def _replace(new: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    if target.exists():
        shutil.copymode(target, new)
    new.replace(target)


def _link(source: str, target: str) -> None:
    try:
        os.link(source, target)
    except OSError:  # Some file systems have no hard links.
        shutil.copy2(source, target)


def _exchange(path: Path, other: Path) -> None:
    """Swaps two folders: in one step where the system can, and else in three that are undone."""
    rename = getattr(ctypes.CDLL(None), "renameat2", None) if sys.platform == "linux" else None
    if rename and rename(AT_FDCWD, bytes(path), AT_FDCWD, bytes(other), RENAME_EXCHANGE) == 0:
        return
    between = other.with_name("between")
    try:
        path.rename(between)
        other.rename(path)
    finally:
        if between.exists():
            between.rename(other if path.exists() else path)
