"""The base classes of plugins. The fourth, `TreeStrategy`, is in trees/strategy.py beside the loop that it steers."""

import errno
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import numpy as np

from lhmst_platform.errors import LhmstError, PluginError
from lhmst_platform.settings.section import Section
from lhmst_platform.storage.revisions import source_revision
from lhmst_platform.storage.store import fingerprint

if TYPE_CHECKING:
    from lhmst_platform.clusters.clustering import Clustering
    from lhmst_platform.clusters.inputs import ClusterInputs
    from lhmst_platform.vision.odds import Cues


class Plugin:
    """Something that the settings choose by `name`. The first line of its docstring is what `lhmst plugins` shows.

    A subclass declares its options as a nested class `Options`, a `Section` with a default for each field. Instances
    travel to workers, so they must pickle.
    """

    name: ClassVar[str]
    Options: ClassVar[type[Section]] = Section

    def __init__(self, options: Section | None = None, package: str = "", version: str = "") -> None:
        self.options: Any = self.Options() if options is None else options
        self.package = package
        self.version = version

    @property
    def key(self) -> str:
        """Stored results that were made under another key are made again."""
        # Another package's version may stand for a model or a library. lhmst's own says nothing about one plugin.
        version = "" if self.package == "lhmst" else self.version
        with self.blamed():
            resources = self.resources()
        source = source_revision(type(self).__module__)
        return fingerprint(self.name, self.package, version, source, self.options, resources)

    def resources(self) -> dict[str, str]:
        """What else its results depend on, such as weights or a runtime. Dask workers must have the same."""
        return {}

    @contextmanager
    def blamed(self) -> Iterator[None]:
        """Call the plugin inside this, so that its failure reaches the user with its name."""
        try:
            yield
        except LhmstError:
            raise
        except Exception as error:
            if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
                raise
            origin = f" ({self.package} {self.version})" if self.package else ""
            raise PluginError(f"The plugin {self.name!r}{origin} failed: {type(error).__name__}: {error}") from error


class Clusterer(Plugin, ABC):
    """Groups images."""

    @abstractmethod
    def cluster(self, inputs: "ClusterInputs") -> "Clustering":
        """The answer must be a function of the options and of what is read from `inputs`, and of nothing else."""


class Match(NamedTuple):
    """A pair of images that passed geometric verification. Coordinates are upright full-size pixels."""

    homography: np.ndarray  # float64 [3, 3], from a to b
    points_a: np.ndarray  # [inliers, 2], x and y
    points_b: np.ndarray
    size_a: tuple[int, int]  # width and height
    size_b: tuple[int, int]
    grey_a: Callable[[], np.ndarray]  # gives the whole image, reduced, as uint8. It is decoded only when asked for.
    grey_b: Callable[[], np.ndarray]
    cues: "Cues"  # what the inliers and the aligned thumbnails show


class EdgeFilter(Plugin, ABC):
    """Decides whether a verified pair shows the same physical thing."""

    @abstractmethod
    def refuse(self, match: Match) -> str | None:
        """Why the pair must not be an edge, or None. It may run in any worker, and its answers are cached."""


class Embedder(Plugin, ABC):
    """Describes a whole image by one vector. Only the vector's direction counts."""

    picture_side: ClassVar[int] = 448  # pictures are reduced to at most this many pixels on their longer side
    veto_below: ClassVar[float] = -1.0  # a verified pair with a lower cosine is refused

    @abstractmethod
    def embed(self, pictures: Sequence[np.ndarray]) -> np.ndarray:
        """float [n, d] for n upright uint8 RGB pictures. It is called from many threads at once.

        A picture's vector must be the same, bit for bit, whichever pictures come with it.
        """
