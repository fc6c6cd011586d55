"""From what a user types to a change of the corrections. Nothing here needs the project's lock, or publishes.

Object ids and paths are those of the published results. Who is in which object is worked out from the file, since it
may hold corrections that are not published yet.
"""

import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from lhmst_platform.clusters.corrected import CorrectedObjects
from lhmst_platform.clusters.correction import Correction, Side, by_id
from lhmst_platform.clusters.lasting_ids import NAME_SEPARATOR
from lhmst_platform.corrections.file import Corrections, corrections_lock
from lhmst_platform.corrections.listing import in_a_row, summaries
from lhmst_platform.corrections.steps import take_step, undo_step
from lhmst_platform.errors import ContradictionError, InputError
from lhmst_platform.publishing.results import connect
from lhmst_platform.queries.command_lines import command_line
from lhmst_platform.queries.lookup import Photo, Target, find_photos, find_targets, members_of
from lhmst_platform.storage.folders import STORE_FOLDER
from lhmst_platform.storage.ids import parse_id
from lhmst_platform.storage.store import Store

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection


class Recorded(NamedTuple):
    summary: str
    correction_id: str | None  # None if there is nothing to undo


@contextmanager
def correcting(project_dir: Path) -> Iterator["Corrector"]:
    """For one command."""
    with connect(project_dir) as db, corrections_lock(project_dir):
        yield Corrector(project_dir, db)


class Corrector:
    def __init__(self, project_dir: Path, db: "DuckDBPyConnection") -> None:
        self._directory, self._db = project_dir, db
        self._entries = Corrections.load(project_dir).entries

    def name(self, reference: str, name: str) -> Recorded:
        """Name an object or a lone photo in place of the names that it has, or with an empty name remove them."""
        name = " ".join(name.split())
        if any(unicodedata.category(character) in ("Cc", "Cs") for character in name):
            raise InputError(f"The name {name!r} holds control characters or bytes that are not text.")
        (target,) = find_targets(self._db, self._directory, [reference])
        objects, (node,) = self._locate([target])
        former = _names_in(objects, objects.partition.group_of(node))
        title, was = _capitalised(_title(target)), NAME_SEPARATOR.join(dict.fromkeys(str(e.name) for e in former))
        if name == was and len(former) <= 1:
            return Recorded(f'{title} is "{name}" already.' if name else f"{title} has no name.", None)
        anchor = objects.anchor(node)
        named = [Correction("name", (anchor,), name)] if name else []
        # The file has one name for each image, and this one may have dropped out of an object that kept the name.
        kept = [entry for entry in objects.named_nodes if entry.sides[0][0] == anchor[0] and entry not in former]
        named += [entry._replace(sides=(entry.sides[0][1:],)) for entry in kept]
        summary = (f'{title} is "{name}".' if name else f"{title} has no name.") + (f' It was "{was}".' if was else "")
        return Recorded(summary, take_step(self._directory, named, former + kept))

    def merge(self, references: Sequence[str], overrule: bool = False) -> Recorded:
        """Photos that share an object already are confirmed in it."""
        objects, nodes = self._locate(targets := find_targets(self._db, self._directory, references))
        if len(nodes := list(dict.fromkeys(nodes))) < 2:
            raise InputError("A merge needs two or more different objects or photos.")
        titles = list(dict.fromkeys(map(_title, targets)))
        is_one = len(set(objects.partition.labels[nodes].tolist())) == 1
        sides = [objects.anchor(node)[: 1 if is_one else None] for node in nodes]
        merge = Correction("merge", tuple(sides))
        summary = f"{_capitalised(in_a_row(titles))} are one object."
        if is_one:
            summary = f"{in_a_row([target.photo.path for target in targets])} are one object already, and stay so."
            if merge in self._entries:
                return Recorded(summary, None)
        unlinked = [entry for entry in self._entries if entry.kind == "unlink"]
        given = {parse_id(target.photo.image_id) for target in targets if target.by_photo}
        return self._regroup(objects, merge, summary, overrule, [e for e in unlinked if given >= set(e.images())])

    def separate(self, first: str, second: str) -> Recorded:
        objects, nodes = self._locate(targets := find_targets(self._db, self._directory, [first, second]))
        if objects.partition.labels[nodes[0]] == objects.partition.labels[nodes[1]]:
            paths = in_a_row([target.photo.path for target in targets])
            raise InputError(f"{paths} are in one object. `lhmst detach` takes photos out of it.")
        separation = Correction("separate", tuple(map(objects.anchor, nodes)))
        summary = f"{_capitalised(in_a_row([_title(target) for target in targets]))} are different, and stay apart."
        return Recorded(summary, None if separation in self._entries else take_step(self._directory, [separation]))

    def detach(self, references: Sequence[str], overrule: bool = False) -> Recorded:
        photos = list({photo.image_id: photo for photo in self._photos(references)}.values())
        if not photos:
            raise InputError("Name the photos that are to leave their object.")
        objects, nodes = self._locate([Target(photo, None, True) for photo in photos])
        partition = objects.partition
        sides = [tuple(parse_id(photo.image_id) for photo in photos)]
        names: dict[Correction, Correction] = {}
        # Those that touch the leaving photos are all recorded, so that only later photos can follow them out.
        touching = partition.neighbours(nodes)
        for photo, node in {
            partition.labels[node]: (photo, node) for photo, node in zip(photos, nodes, strict=True)
        }.values():
            group = partition.group_of(node)
            if len(group) == 1:
                raise InputError(f"{photo.path} shares no object with another photo.")
            if not len(staying := np.setdiff1d(group, nodes)):
                raise InputError(f"These are all the photos of the object of {photo.path}. Leave out those that stay.")
            anchor = objects.anchor(objects.most_central(staying), staying)
            sides.append(
                tuple(dict.fromkeys([*anchor, *partition.image_ids[np.intersect1d(touching, staying)].tolist()]))
            )
            names |= _names_handed_on(objects, _names_in(objects, group), sides[0], anchor)
        leaves = "leaves its object" if len(photos) == 1 else "leave their object" + "s" * (len(sides) > 2)
        summary = f"{in_a_row([photo.path for photo in photos])} {leaves}."
        return self._regroup(objects, Correction("detach", tuple(sides)), summary, overrule, names=names)

    def unlink(self, photo_a: str, photo_b: str, undo: bool = False) -> Recorded:
        """Refuse any direct link between two images, be it an edge or weaker evidence."""
        a, b = self._photos([photo_a, photo_b])
        if a.image_id == b.image_id:
            raise InputError(f"{a.path} and {b.path} are one image.")
        pair = sorted(parse_id(photo.image_id) for photo in (a, b))
        unlink = Correction("unlink", tuple((image,) for image in pair))
        if undo:
            if unlink not in self._entries:
                raise InputError(f"{a.path} and {b.path} were not unlinked.")
            return Recorded(f"{a.path} and {b.path} may be linked again.", take_step(self._directory, remove=[unlink]))
        summary = f"{a.path} and {b.path} are unlinked."
        if merges := [e for e in self._entries if e.kind == "merge" and set(e.subjects()) >= set(pair)]:
            summary += f" A merge still holds them together. To take it back: {self._undo_line(merges)}"
        else:
            summary += (
                f" If other photos still join them, this shows which: {self._line('why', a.image_id, b.image_id)}"
            )
        return Recorded(summary, None if unlink in self._entries else take_step(self._directory, [unlink]))

    def pin(self, reference: str, undo: bool = False) -> Recorded:
        """Make an image the iconic image of whichever object holds it."""
        (photo,) = self._photos([reference])
        pin = Correction("pin", ((parse_id(photo.image_id),),))
        if undo:
            if pin not in self._entries:
                raise InputError(f"{photo.path} was not pinned.")
            return Recorded(f"{photo.path} is no longer pinned.", take_step(self._directory, remove=[pin]))
        objects, (node,) = self._locate([Target(photo, None, True)])
        if len(group := objects.partition.group_of(node)) == 1 and not _names_in(objects, group):
            raise InputError(f"{photo.path} is in no object, so it cannot be an iconic image.")
        return Recorded(f"{photo.path} is the iconic image of its object.", take_step(self._directory, [pin], [pin]))

    def undo(self, correction_id: str | None = None) -> Recorded:
        removed, restored = undo_step(self._directory, correction_id and correction_id.strip().lower())
        if removed and removed[0].kind in ("detach", "pin"):  # the rest only puts a name or a pin back in its place
            removed, restored = removed[:1], []
        words = summaries(self._db, [*removed, *restored])
        lines = [f"{'Taken back' if place < len(removed) else 'Restored'}: {text}." for place, text in enumerate(words)]
        return Recorded(" ".join(lines), None)

    def _regroup(
        self,
        objects: CorrectedObjects,
        correction: Correction,
        summary: str,
        overrule: bool,
        contradicted: Sequence[Correction] = (),
        names: dict[Correction, Correction] | None = None,
    ) -> Recorded:
        if contradicted := [*contradicted, *objects.partition.apply(correction._replace(overrules=True))]:
            ids, words = self._ids(contradicted), summaries(self._db, contradicted)
            earlier = in_a_row([f"{key} ({text})" for key, text in zip(ids, words, strict=True)])
            if not overrule:
                raise ContradictionError(
                    f"This contradicts the correction {earlier}, so nothing was changed. Add --overrule to let the "
                    f"new one win, or take the old one back: {self._undo_line(contradicted)}",
                    ids,
                )
            correction, summary = correction._replace(overrules=True), f"{summary} This overrules {earlier}."
        names = names or {}
        return Recorded(summary, take_step(self._directory, [correction, *names.values()], list(names)))

    def _locate(self, targets: Sequence[Target]) -> tuple[CorrectedObjects, list[int]]:
        """The objects as the file has them, and a node for each target. An id means where most of its images are."""
        images = [[parse_id(target.photo.image_id)] for target in targets]
        for target, its_images in zip(targets, images, strict=True):
            if target.object_id is not None and not target.by_photo:
                its_images += map(parse_id, members_of(self._db, target.object_id))
        ((clusterer,),) = self._db.execute("SELECT object_clusterer FROM project").fetchall()
        also = [image for its_images in images for image in its_images]
        objects = CorrectedObjects(Store(self._directory / STORE_FOLDER), clusterer, self._entries, also)
        nodes = []
        for target, its_images in zip(targets, images, strict=True):
            if not (its_nodes := objects.partition.nodes(its_images)):
                raise InputError(f"{target.photo.path} has just been removed from the collection.")
            labels = objects.partition.labels[its_nodes]
            most = np.array(its_nodes)[labels == np.bincount(labels).argmax()]
            nodes.append(its_nodes[0] if its_nodes[0] in most else objects.most_central(most))
        return objects, nodes

    def _photos(self, references: Sequence[str]) -> list[Photo]:
        return find_photos(self._db, self._directory, references)

    def _ids(self, entries: Sequence[Correction]) -> list[str]:
        id_of = {entry: key for key, entry in by_id(self._entries).items()}
        return [id_of[entry] for entry in entries]

    def _undo_line(self, entries: Sequence[Correction]) -> str:
        return " && ".join(self._line("undo", key) for key in self._ids(entries))

    def _line(self, *words: str) -> str:
        return command_line(self._directory, *words)


def _names_in(objects: CorrectedObjects, group: np.ndarray) -> list[Correction]:
    members = set(group.tolist())
    return [entry for entry, node in objects.named_nodes.items() if node in members]


def _names_handed_on(
    objects: CorrectedObjects, names: list[Correction], leaving: Side, staying: Side
) -> dict[Correction, Correction]:
    """A name stays with its object. Only one of several, which a merge brought in, leaves with most of its images."""
    handed_on, taken = {}, {entry.sides[0][0] for entry in names}
    for entry in names:
        images = objects.partition.image_ids[objects.partition.nodes(entry.sides[0])].tolist()
        leaves = len(names) > 1 and 2 * sum(image in leaving for image in images) > len(images)
        kept = [image for image in images if (image in leaving) == leaves]
        if kept != images:
            heirs = [image for image in kept or staying if image == entry.sides[0][0] or image not in taken]
            if heirs:
                taken.add(heirs[0])
                handed_on[entry] = entry._replace(sides=(tuple(heirs),))
    return handed_on


def _title(target: Target) -> str:
    return target.photo.path if target.object_id is None else f"object {target.object_id}"


def _capitalised(text: str) -> str:
    return f"O{text[1:]}" if text.startswith("object ") else text
