"""The revision of some code, as a part of the key of what it computes."""

import hashlib
import re
import sys
from collections.abc import Iterator
from functools import cache
from pathlib import Path

# Parsing would cost every sync a tenth of a second.
_IMPORT = re.compile(rb"^[ \t]*(?:from +([\w.]+) +)?import +(\([^)]*\)|.*)", re.MULTILINE)
# An edit to the plugins' base classes changes no result, and through them every module would reach the whole package.
_NOT_FOLLOWED = "lhmst_platform.plugins."


@cache
def source_revision(module: str) -> str:
    """A digest of a module's source, and of all that it imports from its own top-level package, however indirectly.

    Only that package must have been imported. Code that is in no file has a constant revision.
    """
    package = module.partition(".")[0]
    loaded = sys.modules.get(package)
    places = [*getattr(loaded, "__path__", []), getattr(loaded, "__file__", None) or ""]
    sources: dict[str, bytes] = {}
    waiting = [module] if places[0] else []
    while waiting:
        name = waiting.pop()
        if name not in sources and name.partition(".")[0] == package:
            sources[name], imported = _read(Path(places[0]).parent, name)
            waiting += [other for other in imported if not other.startswith(_NOT_FOLLOWED)]
    return hashlib.sha256(b"".join(sources[name] for name in sorted(sources))).hexdigest()[:20]


@cache
def _read(root: Path, module: str) -> tuple[bytes, list[str]]:
    """The module's source, and the names that it imports, some of which are modules."""
    stem = root.joinpath(*module.split("."))
    for path, package in ((stem.with_suffix(".py"), module.rpartition(".")[0]), (stem / "__init__.py", module)):
        if path.is_file():
            source = path.read_bytes()
            return source, list(_imported(source, package))
    return b"", []


def _imported(source: bytes, package: str) -> Iterator[str]:
    for origin, names in _IMPORT.findall(source):
        base = origin.decode()
        if dots := len(base) - len(base.lstrip(".")):
            base = f"{package.rsplit('.', dots - 1)[0]}.{base[dots:]}".rstrip(".")
        yield base
        yield from (f"{base}.{name.decode()}".lstrip(".") for name in re.findall(rb"\w+(?:\.\w+)*", names))
