"""lhmst.toml: reading it, saying what is wrong with it, and writing the first one."""

import difflib
import json
import textwrap
import tomllib
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple, get_args, get_origin

from pydantic import ValidationError
from pydantic.fields import FieldInfo
from pydantic_core import ErrorDetails

from lhmst_platform.errors import InputError
from lhmst_platform.settings.schema import Settings
from lhmst_platform.settings.section import Section
from lhmst_platform.storage.atomic import write_atomically

SETTINGS_FILE = "lhmst.toml"


class Key(NamedTuple):
    """A setting as it is documented. The default is in TOML."""

    name: str
    default: str
    description: str


def tables() -> dict[str, type[Section]]:
    """Every table but [options], whose keys belong to plugins."""
    models: dict[str, Any] = {name: field.annotation for name, field in Settings.model_fields.items()}
    return {name: model for name, model in models.items() if name != "options"}


def keys_of(table: type[Section]) -> list[Key]:
    return [
        Key(name, json.dumps(field.get_default(call_default_factory=True)), field.description or "")
        for name, field in table.model_fields.items()
    ]


def first_settings_text() -> str:
    """Defaults are commented out, so that a project follows them when a release improves one."""
    blocks = [
        _comment(
            "The settings of this project. Each key is shown with its default: remove the # before it to change it. "
            "The next sync redoes only the stages that depend on what you changed."
        )
    ]
    for name, table in tables().items():
        blocks.append(f"\n{_comment(table.__doc__)}\n[{name}]")
        blocks += [f"{_comment(key.description)}\n# {key.name} = {key.default}" for key in keys_of(table)]
    blocks.append("\n" + _comment(f"{Settings.model_fields['options'].description} `lhmst plugins` lists them."))
    return "\n\n".join(blocks) + "\n"


def load_settings(directory: Path) -> Settings:
    path = directory / SETTINGS_FILE
    try:
        return Settings.model_validate(tomllib.loads(path.read_text("utf-8-sig")) if path.exists() else {})
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise InputError(
            f'{path} is not valid TOML: {error}. Settings look like this: name = "text", count = 10, share = 0.5, '
            "switch = true, each on a line of its own."
        ) from None
    except ValidationError as error:
        raise InputError("\n".join(f"{path}: {_explain(problem)}" for problem in error.errors())) from None


def add_exclusions(directory: Path, patterns: Sequence[str]) -> None:
    """Add to `collection.exclude`, and keep the file's comments."""
    if not patterns:
        return
    import tomlkit

    known = load_settings(directory).collection.exclude
    if new := [pattern for pattern in dict.fromkeys(patterns) if pattern not in known]:
        path = directory / SETTINGS_FILE
        document = tomlkit.parse(path.read_text("utf-8-sig") if path.exists() else "")
        document.setdefault("collection", {}).setdefault("exclude", []).extend(new)
        try:
            write_atomically(path, document.as_string().encode())
        except UnicodeEncodeError:
            raise InputError("An exclude pattern holds bytes that are not UTF-8. Write ? in place of each.") from None


def _comment(text: str | None) -> str:
    return textwrap.fill(" ".join((text or "").split()), 100, initial_indent="## ", subsequent_indent="## ")


def _explain(problem: ErrorDetails) -> str:
    *outer, name = [part for part in problem["loc"] if isinstance(part, str)]
    table = ".".join(outer)
    place = f"[{table}] {name}" if table else name
    if problem["type"] == "extra_forbidden":
        return f"{place} is not a setting. {_suggest_key(table, name)}"
    text = f"{place} = {json.dumps(problem['input'], default=str, ensure_ascii=False)} is not valid."
    if problem["type"] in ("model_type", "dict_type"):
        return f"{text} It is a table: put [{'.'.join([*outer, name])}] on a line of its own, and its keys below."
    text = f"{text} {problem['msg']}."
    field = tables()[table].model_fields.get(name) if table in tables() else None
    return f"{text} {_suggest_value(field, problem['input'])}" if field else text


def _suggest_key(table: str, name: str) -> str:
    places = {key: f"{key} under [{home}]" for home, model in tables().items() for key in model.model_fields}
    siblings = tables()[table].model_fields if table in tables() else Settings.model_fields
    places |= {key: key if table else f"[{key}]" for key in siblings}
    closest = _closest(name, places)
    return f"Did you mean {places[closest]}?" if closest else f"Expected one of: {', '.join(siblings)}."


def _suggest_value(field: FieldInfo, value: object) -> str:
    choices = get_args(field.annotation) if get_origin(field.annotation) is Literal else ()
    if closest := _closest(str(value), map(str, choices)):
        return f'Did you mean "{closest}"?'
    return f"The default is {json.dumps(field.get_default(call_default_factory=True))}."


def _closest(word: str, choices: Iterable[str]) -> str | None:
    return next(iter(difflib.get_close_matches(word.lower(), list(choices), n=1)), None)
