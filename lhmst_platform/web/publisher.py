"""Publishing corrections in the background, so that neither a large collection nor a running sync keeps people waiting.

A correction is safe in corrections.toml before it comes here. Until the results hold it, the pages show its preview.
"""

import copy
import logging
import threading
import uuid
from typing import Any

from lhmst_platform.errors import BusyError, LhmstError
from lhmst_platform.execution.run import no_progress
from lhmst_platform.project import Project

_RETRY_SECONDS = 0.25

_log = logging.getLogger(__name__)


class Publisher:
    """Its thread runs inside a `with` block, whose end waits for a publication but never for another run."""

    def __init__(self, project: Project) -> None:
        self._project = copy.copy(project)
        self._project.wait, self._project.progress = False, no_progress
        self._lock = threading.Lock()
        self._previews: list[dict[str, Any]] = []
        self._failure: str | None = None
        self._revision = uuid.uuid4().hex
        self._is_publishing = False
        self._asked, self._stopped = threading.Event(), threading.Event()
        self._thread = threading.Thread(target=self._work, name="lhmst-publisher")

    def __enter__(self) -> "Publisher":
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stopped.set()
        self._asked.set()
        self._thread.join()

    def publish(self, preview: dict[str, Any] | None = None) -> None:
        """Corrections that come during one publication share the next."""
        with self._lock:
            self._previews += [] if preview is None else [preview]
            self._failure, self._revision = None, uuid.uuid4().hex
        self._asked.set()

    def state(self) -> dict[str, Any]:
        """`revision` changes whenever the previews or the failure do. `held_by` names a run that is not this one."""
        with self._lock:
            held_by = None if self._is_publishing else self._project.holder()
            previews = list(self._previews)
            return {"previews": previews, "failure": self._failure, "revision": self._revision, "held_by": held_by}

    def _work(self) -> None:
        while self._asked.wait() and not self._stopped.is_set():
            if self._project.holder():
                self._stopped.wait(_RETRY_SECONDS)
            else:
                self._publish_saved()

    def _publish_saved(self) -> None:
        with self._lock:
            self._asked.clear()
            self._is_publishing, saved = True, len(self._previews)
        published, failure = 0, None
        try:
            for notice in self._project.apply_corrections():
                _log.warning(notice)
            published = saved
        except BusyError:
            self._stopped.wait(_RETRY_SECONDS)
            self._asked.set()
        except (LhmstError, OSError) as error:
            failure = str(error)
        except Exception as error:
            _log.exception("The corrections could not be published")
            failure = repr(error)
        with self._lock:
            del self._previews[:published]
            self._is_publishing, self._failure, self._revision = False, failure, uuid.uuid4().hex
