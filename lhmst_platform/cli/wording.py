"""How the counts of a project are put into words."""

from typing import TYPE_CHECKING

from lhmst_platform.plurals import count

if TYPE_CHECKING:
    from lhmst_platform.collection.batches import Batch
    from lhmst_platform.publishing.contents import Contents
    from lhmst_platform.reports import Synced

_MOST_REASONS = 6


def object_title(object_id: int, name: str | None) -> str:
    return f'{object_id} "{name}"' if name else str(object_id)


def describe_batch(batch: "Batch") -> str:
    return f"{batch.added:,} added, {batch.changed:,} changed, {batch.moved:,} moved, {batch.removed:,} removed"


def describe_contents(contents: "Contents") -> str:
    skipped = list(contents.skipped.items())
    if len(skipped) > _MOST_REASONS:
        others = sum(files for _, files in skipped[_MOST_REASONS - 1 :])
        skipped[_MOST_REASONS - 1 :] = [("other reasons, listed in the table skipped_files", others)]
    alone = contents.images - contents.images_in_objects
    return "\n".join(
        [
            f"{count(contents.files, 'file')} = {count(contents.images, 'image')} + "
            f"{count(contents.duplicates, 'duplicate')} + {sum(contents.skipped.values()):,} skipped",
            *(f"  {files:,} skipped: {reason}" for reason, files in skipped),
            f"{count(contents.images, 'image')} = {contents.images_in_objects:,} in "
            f"{count(contents.objects, 'object')} + {alone:,} in none, with {count(contents.edges, 'edge')}",
        ]
    )


def describe_sync(synced: "Synced") -> str:
    change = f"Batch {synced.batch.number}: {describe_batch(synced.batch)}" if synced.batch else "No file has changed"
    return f"{change} ({synced.seconds:.1f} s)\n{describe_contents(synced.contents)}"


def describe_places(synced: "Synced") -> str:
    return f"Gallery: {synced.gallery.as_uri()}\nTables:  {synced.results}"
