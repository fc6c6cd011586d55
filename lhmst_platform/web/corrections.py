"""The corrections that a page sends. They are saved at once, and published later."""

import threading
from typing import Any, Literal

from pydantic import BaseModel, Field

import lhmst_platform.corrections.commands  # noqa: F401  (or the first correction would wait for its import)
from lhmst_platform.errors import ContradictionError, InputError
from lhmst_platform.project import Project
from lhmst_platform.reports import Corrected

_one_request_at_a_time = threading.Lock()


class Step(BaseModel):
    action: Literal["name", "pin", "merge", "detach", "separate"]
    images: list[str] = Field(min_length=1)
    name: str = ""


class Correction(BaseModel):
    """What one click means. Moving a photo, for one, is a detachment and a merge."""

    steps: list[Step] = Field(min_length=1)
    overrule: bool = False
    preview: dict[str, Any] = {}


class Undoing(BaseModel):
    corrections: list[str]
    preview: dict[str, Any] = {}


def save(project: Project, correction: Correction) -> list[str]:
    """All of the steps or none. Gives the ids that undo them."""
    saved: list[str] = []
    with _one_request_at_a_time:
        try:
            for step in correction.steps:
                if (correction_id := _take(project, step, correction.overrule).correction_id) is not None:
                    saved.append(correction_id)
        except BaseException as error:
            _undo(project, saved)
            if isinstance(error, ContradictionError):
                raise _without_commands(project, error) from None
            raise
    return saved


def undo(project: Project, undoing: Undoing) -> None:
    with _one_request_at_a_time:
        _undo(project, undoing.corrections)


def listed(project: Project) -> list[dict[str, Any]]:
    """The newest of each kind first, with those that are not published yet."""
    return [
        {"id": each.correction_id, "kind": each.kind, "name": each.name, "images": each.image_ids}
        for each in reversed(project.corrections())
    ]


def _take(project: Project, step: Step, overrule: bool) -> Corrected:
    match step.action, step.images:
        case "name", [image]:
            return project.name(image, step.name, publish=False)
        case "pin", [image]:
            return project.pin(image, publish=False)
        case "separate", [a, b]:
            return project.separate(a, b, publish=False)
        case "merge", images:
            return project.merge(*images, overrule=overrule, publish=False)
        case "detach", images:
            return project.detach(*images, overrule=overrule, publish=False)
    raise InputError(f"`{step.action}` does not take {len(step.images)} images.")


def _undo(project: Project, correction_ids: list[str]) -> None:
    for correction_id in reversed(correction_ids):
        project.undo(correction_id, publish=False)


def _without_commands(project: Project, error: ContradictionError) -> ContradictionError:
    earlier = "; ".join(each.summary for each in project.corrections() if each.correction_id in error.correction_ids)
    message = f"Nothing was changed, as that contradicts a correction: {earlier}."
    return ContradictionError(message, error.correction_ids)
