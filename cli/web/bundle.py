#!/usr/bin/env python3
"""Prints saved.html with its script and style inline, and a policy that allows only those.

usage: bundle.py FILE...
"""

import base64
import hashlib
import re
import sys
from pathlib import Path

IMPORT = re.compile(r'^import \{[^}]*\} from "\./([\w.]+)";\n', re.MULTILINE)


def bundle(name: str, files: dict[str, str], done: set[str]) -> str:
    """A module after those it imports, as one module: their top-level names must differ."""
    if name in done:
        return ""
    done.add(name)
    imported = [bundle(other, files, done) for other in IMPORT.findall(files[name])]
    return "".join(imported) + IMPORT.sub("", files[name])


def policy_hash(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"


def saved_page(files: dict[str, str]) -> str:
    script, style = bundle("saved.js", files, set()), files["theme.css"]
    policy = f"default-src 'none'; script-src {policy_hash(script)}; style-src {policy_hash(style)}"
    page = files["saved.html"].replace("@POLICY@", policy)
    return page.replace("@STYLE@", style).replace("@SCRIPT@", script)


def main() -> None:
    files = {path.name: path.read_text(encoding="utf-8") for path in map(Path, sys.argv[1:])}
    sys.stdout.buffer.write(saved_page(files).encode())


if __name__ == "__main__":
    main()
