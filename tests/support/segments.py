"""A store's files, as docs/format.md describes them."""

from pathlib import Path

FLAGS_OFFSET = 14
SEALED, THINNED = 1, 2


def segment_flags(path: Path) -> int:
    """0 for a journal."""
    with path.open("rb") as file:
        file.seek(FLAGS_OFFSET)
        return int.from_bytes(file.read(2), "little")


def store_size(store: Path) -> int:
    return sum(path.stat().st_size for path in store.glob("*.rprof"))
