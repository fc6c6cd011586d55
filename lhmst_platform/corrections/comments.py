"""Keeping a person's comments when a TOML file is written anew.

tomlkit drops the comment of an entry that is removed or whose key changes, and parses five times as slowly as tomllib.
"""

import re
from collections import defaultdict
from difflib import SequenceMatcher

_STRING = r'"""(?:\\.|[^\\])*?"{3,5}' r"|'''.*?'{3,5}" r'|"(?:\\.|[^"\\])*"' r"|'[^']*'"
_LINE = re.compile(rf"((?:{_STRING}|[^#\n])*)(#[^\n]*)?(?:\n|$)", re.DOTALL)


def carry_comments(old: str, new: str) -> str:
    """`new`, with each comment of `old` above or beside the same line, or else the line that has taken its place."""
    if "#" not in old:
        return new
    old_lines: list[str] = []
    comments = []  # the line that each belongs to, whether it stands beside it, and its text
    for code, comment in _LINE.findall(old):
        if comment:
            comments.append((len(old_lines), bool(code.strip()), comment.rstrip()))
        if code.strip():
            old_lines.append(code.strip())

    lines = new.splitlines()
    filled = [number for number, line in enumerate(lines) if line]
    place, kept = {len(old_lines): len(filled)}, set()
    changes = SequenceMatcher(None, old_lines, [lines[number].strip() for number in filled], False).get_opcodes()
    for _, old_start, old_end, start, end in changes:
        for step, line in enumerate(range(old_start, old_end)):
            place[line] = min(start + step, end)
            if start + step < end and (old_end - old_start == end - start):
                kept.add(line)

    above: dict[int, str] = defaultdict(str)
    for line, is_beside, comment in comments:
        number = [*filled, len(lines)][place[line]]
        if is_beside and line in kept:
            lines[number] += f"  {comment}"
        else:
            above[number] += f"{comment}\n"
    return "".join(f"{above[number]}{line}\n" for number, line in enumerate(lines)) + above[len(lines)]
