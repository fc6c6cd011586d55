"""What a curator asks of the results: the duplicates, the leaks between two folders, and the suspect labels."""

from dataclasses import dataclass, field
from itertools import groupby
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection


class Copy(NamedTuple):
    """A row of the view `duplicate_files`."""

    group_id: str
    path: str
    image_id: str
    size: int
    width: int
    height: int
    is_best: bool
    root: str


@dataclass(frozen=True)
class Duplicates:
    """`files` holds each group's best file and then its others. The groups with most spare bytes come first."""

    files: list[Copy]
    spare_files: int
    spare_bytes: int

    def groups(self) -> list[list[Copy]]:
        return [list(group) for _, group in groupby(self.files, lambda copy: copy.group_id)]


class Suspect(NamedTuple):
    """A row of the view `suspect_labels`."""

    path: str
    image_id: str
    label: str
    likely_label: str
    suspicion: float
    votes: int
    object_id: int | None
    example_image_id: str
    root: str


@dataclass(frozen=True)
class Audit:
    """`checked` counts the labelled files that have another labelled photo to agree or disagree with."""

    suspects: list[Suspect]
    labelled: int
    checked: int
    notices: list[str] = field(default_factory=list)


def duplicates(db: "DuckDBPyConnection") -> Duplicates:
    rows = db.execute(
        f"""SELECT {", ".join(Copy._fields)} FROM duplicate_files
            ORDER BY sum(if(is_best, 0, size)) OVER (PARTITION BY group_id) DESC, group_id,
                is_best DESC, size DESC, path, root"""
    ).fetchall()
    files = [Copy(*row) for row in rows]
    spare = [copy.size for copy in files if not copy.is_best]
    return Duplicates(files, len(spare), sum(spare))


def audit(db: "DuckDBPyConnection", notices: list[str]) -> Audit:
    rows = db.execute(f"SELECT {', '.join(Suspect._fields)} FROM suspect_labels ORDER BY suspicion DESC, path, root")
    suspects = [Suspect(*row) for row in rows.fetchall()]
    labelled, checked = db.execute(
        """SELECT count(*), count(*) FILTER (votes > 1)
           FROM labels JOIN (SELECT image_id, sum(votes) AS votes FROM label_votes GROUP BY 1) USING (image_id)
           WHERE label <> ''"""
    ).fetchall()[0]
    return Audit(suspects, labelled, checked, notices)
