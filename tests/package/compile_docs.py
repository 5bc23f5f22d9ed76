"""Compiles the ```cpp blocks of README.md and docs/*.md. A page's blocks make one source file.

Usage: compile_docs.py CHECKOUT COMPILER [FLAG...]
"""

import re
import subprocess
import sys
from pathlib import Path

BLOCK = re.compile(r"^[ \t]*```cpp[ \t]*\n(.*?)^[ \t]*```", re.MULTILINE | re.DOTALL)


def source_of(page: Path) -> str:
    """Its #line marks make the compiler's messages point into the page."""
    text = page.read_text(encoding="utf-8")
    parts = []
    for block in BLOCK.finditer(text):
        line = text.count("\n", 0, block.start(1)) + 1
        parts.append(f'#line {line} "{page}"\n{block[1]}')
    return "".join(parts)


def compiles(source: str, compiler: list[str]) -> bool:
    command = [*compiler, "-x", "c++", "-"]
    return subprocess.run(command, input=source.encode(), check=False).returncode == 0


def main(checkout: Path, compiler: list[str]) -> int:
    pages = [*checkout.glob("README.md"), *sorted(checkout.glob("docs/*.md"))]
    sources = {page: source for page in pages if (source := source_of(page))}
    if not sources:
        print(f"No page in {checkout} has a cpp block.", file=sys.stderr)
        return 1
    broken = [page for page, source in sources.items() if not compiles(source, compiler)]
    for page in broken:
        print(f"The code in {page} does not compile.", file=sys.stderr)
    return 1 if broken else 0


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]), sys.argv[2:]))
