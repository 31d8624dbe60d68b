"""Follows a rolling store from outside: its size, and every segment that it ever held."""

import os
from contextlib import suppress
from pathlib import Path

from support import Profile
from support.segments import SEALED, THINNED, segment_flags

BLOCK = 4096


def list_files(folder: Path) -> dict[str, tuple[int, int]]:
    """Each file's inode and size at one moment, which two equal listings in a row vouch for."""
    before = None
    while True:
        with suppress(FileNotFoundError):
            statuses = {name: os.stat(folder / name) for name in os.listdir(folder)}
            files = {name: (status.st_ino, status.st_size) for name, status in statuses.items()}
            if files == before:
                return files
            before = files


class StoreWatch:
    """`history` is a store of hard links to each segment's last form, which outlive retention."""

    def __init__(self, store: Path, history: Path) -> None:
        history.mkdir()
        self.store, self.history = store, Profile(history)
        self.size = self.peak_size = 0
        self._inodes: dict[str, int] = {}

    def look(self) -> None:
        files = list_files(self.store)
        self.size = sum(-(-size // BLOCK) * BLOCK for _, size in files.values())
        self.peak_size = max(self.peak_size, self.size)
        for name, (inode, _) in files.items():
            if name.endswith(".rprof") and self._inodes.get(name) != inode:
                self._keep(name)

    def _keep(self, name: str) -> None:
        link = self.history.path / "link"
        with suppress(FileNotFoundError):
            link.hardlink_to(self.store / name)
            self._inodes[name] = link.replace(self.history.path / name).stat().st_ino

    def fates(self) -> dict[str, int]:
        """How many segments have been sealed, thinned and deleted."""
        flags = [segment_flags(self.history.path / name) for name in self._inodes]
        return {
            "sealed": sum(bool(flag & SEALED) for flag in flags),
            "thinned": sum(bool(flag & THINNED) for flag in flags),
            "deleted": len(self._inodes.keys() - os.listdir(self.store)),
        }
