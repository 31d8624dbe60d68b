"""usage: links.py FILE...

Fails if a relative link in a Markdown file leads to no file, or to no heading in it.
"""

import re
import sys
from collections import Counter
from collections.abc import Iterator
from functools import cache
from pathlib import Path

FENCED_CODE = re.compile(r"^ *```.*?^ *```", re.MULTILINE | re.DOTALL)
INLINE_CODE = re.compile(r"(`+).+?\1")
HEADING = re.compile(r"^#+ +(.+)$", re.MULTILINE)
LINK_TARGET = re.compile(r"\]\(([^)\s]+)\)")
SCHEME = re.compile(r"[a-z]+:")


def prose_of(page: Path) -> str:
    """Code blocks become empty lines, so that lines keep their numbers."""
    return FENCED_CODE.sub(lambda code: "\n" * code[0].count("\n"), page.read_text())


@cache
def anchors_of(page: Path) -> set[str]:
    """As GitHub makes them: a heading that comes again gets -1, -2 and so on."""
    titles = (LINK_TARGET.sub("", title) for title in HEADING.findall(prose_of(page)))
    names = Counter(re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles)
    return {f"{name}-{n}" if n else name for name, count in names.items() for n in range(count)}


def faults_of(page: Path) -> Iterator[str]:
    for number, line in enumerate(prose_of(page).split("\n"), 1):
        for target in LINK_TARGET.findall(INLINE_CODE.sub("", line)):
            if SCHEME.match(target):
                continue
            path, _, anchor = target.partition("#")
            linked = page.parent / path if path else page
            if not linked.exists():
                yield f"{page}:{number}: there is no file {path}"
            elif anchor and linked.suffix == ".md" and anchor not in anchors_of(linked):
                yield f"{page}:{number}: {linked.name} has no heading for #{anchor}"


def main() -> None:
    sys.exit("\n".join(fault for path in sys.argv[1:] for fault in faults_of(Path(path))) or None)


if __name__ == "__main__":
    main()
