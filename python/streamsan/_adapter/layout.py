"""Where the package keeps adapters and their sources."""

import functools
import hashlib
from pathlib import Path

PACKAGE = Path(__file__).parents[1]
SOURCES = PACKAGE / "_adapter" / "sources"
PREBUILT = PACKAGE / "_adapter" / "prebuilt"  # a released wheel's, in a folder for each build


def file_name(library: str) -> str:
    return f"libstreamsan_{library}.so"


def shipped_folder(build: str) -> Path | None:
    """An adapter that was made during the install is in the package's own folder."""
    built_for = PACKAGE / "_adapter" / "built_for.txt"
    if built_for.exists() and built_for.read_text().strip() == build:
        return PACKAGE
    return PREBUILT / build if (PREBUILT / build).is_dir() else None


@functools.cache
def source_digest() -> str:
    """Equal for all installs of one streamsan, so that they can share their adapters."""
    recipe = [PACKAGE / "_adapter" / name for name in ("compiler.py", "libraries.json")]
    digest = hashlib.sha256()
    for file in [*recipe, *sorted(SOURCES.rglob("*.*")), *sorted(PACKAGE.glob("include/*/*"))]:
        digest.update(file.name.encode() + file.read_bytes())
    return digest.hexdigest()[:12]
