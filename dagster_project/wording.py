"""The library's messages name the options of the command line. Here they name what Dagster has instead."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

import dagster as dg

from lhmst_platform.errors import LhmstError

_IN_DAGSTER = {
    r"sync (again )?with --allow-mass-removal": "open the launchpad of the asset `files`, and set `allow_mass_removal`",
    r"as in `lhmst sync PHOTOS`": "in the variable LHMST_PHOTOS",
    r"with --labels": "in the option `labels`",
    r"sync with --exclude and its path": "add its path to `collection.exclude` in lhmst.toml",
    r"with --project": "in the variable LHMST_PROJECT",
    r"Run `lhmst sync( PHOTOS)?` first": "Materialize `results` first",
}


def reworded(message: object) -> str:
    text = str(message)
    for pattern, words in _IN_DAGSTER.items():
        text = re.sub(pattern, words, text)
    return text


@contextmanager
def plain_failures() -> Iterator[None]:
    """A user's mistake is shown as its message, and is not retried."""
    try:
        yield
    except LhmstError as error:
        raise dg.Failure(reworded(error), allow_retries=False) from None
