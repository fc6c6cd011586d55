"""`IQMeans`, an estimator in scikit-learn's manner that does not need scikit-learn."""

import warnings
from collections.abc import Iterator
from typing import Any, Literal, NamedTuple, Self

import numpy as np

from lhmst_platform.errors import InputError
from lhmst_platform.iqmeans.budget import Budget, plan
from lhmst_platform.iqmeans.cells import CellTable
from lhmst_platform.iqmeans.grid import ProductGrid, nearest_rows
from lhmst_platform.iqmeans.masses import Masses
from lhmst_platform.iqmeans.parameters import Parameters, check_parameters
from lhmst_platform.iqmeans.published import PUBLISHED_ITERATIONS, PUBLISHED_SIDE, solve_as_published
from lhmst_platform.iqmeans.purging import solve_dynamically
from lhmst_platform.iqmeans.rereading import reread
from lhmst_platform.iqmeans.solver import Effort, Solution, solve, usual_passes
from lhmst_platform.iqmeans.stream import Stream
from lhmst_platform.iqmeans.threads import Parallel, joined, threads
from lhmst_platform.iqmeans.vectors import (
    as_float32,
    as_matrix,
    blocks,
    check_values,
    checked_chunks,
    is_chunked,
    regrouped,
)

_ROWS_A_CLUSTER = 64  # in a block of `refine`: enough to pay for rounding a cluster's list
_FEWEST_ROWS_A_BLOCK = 1 << 16


class NotFittedError(InputError, AttributeError):
    """A fitted attribute was read too early. As an AttributeError, it lets `hasattr` work."""


class _Fit(NamedTuple):
    solution: Solution
    centres: np.ndarray
    inertia: float
    table: CellTable | None  # None when the vectors themselves were clustered


class IQMeans(Parameters):
    """k-means for very many vectors and clusters. One `random_state` gives one result, whatever `n_jobs` is.

    Parameters
    ----------
    n_clusters : the number of clusters or, with `dynamic`, the number to start from.
    algorithm : "auto" clusters the vectors themselves while they fit `memory_mb`. Beyond that it clusters their
        cells, and then reads the vectors once more if it can. "grid" always clusters cells, and reads once.
        "published" is the algorithm of Avrithis et al., "Web-scale image clustering revisited", ICCV 2015.
    dynamic : find the number of clusters, by purging those that overlap.
    tau : between 0 and 1. A higher value purges more.
    max_iter : the most passes over the points: by default 6, more for a small input, and 20 for "published".
    shortlist : how many nearby centres a point is compared with in a pass.
    memory_mb : the budget for all that a fit allocates, however many vectors there are.
    grid : a trained `ProductGrid`. Estimators that share one can be merged.
    grid_side : the words in each half of a grid that is trained here. By default it follows `n_clusters`.
    n_jobs : the number of threads. None and -1 mean all cores.
    random_state : a seed, a numpy generator, or None.

    A pass takes O(n * shortlist * d) time. Arithmetic is in float32.
    """

    _stream: Stream | None = None
    _fit: _Fit | None = None

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        algorithm: Literal["auto", "grid", "published"] = "auto",
        dynamic: bool = False,
        tau: float = 0.6,
        max_iter: int | None = None,
        shortlist: int = 128,
        memory_mb: float = 4096,
        grid: ProductGrid | None = None,
        grid_side: int | None = None,
        n_jobs: int | None = None,
        random_state: int | np.random.Generator | np.random.RandomState | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.algorithm = algorithm
        self.dynamic = dynamic
        self.tau = tau
        self.max_iter = max_iter
        self.shortlist = shortlist
        self.memory_mb = memory_mb
        self.grid = grid
        self.grid_side = grid_side
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(self, X: Any, y: None = None) -> Self:
        """Start afresh on an [n, d] array or memory map of any real type, or on an iterable of such chunks."""
        self._stream = self._fit = None
        check_parameters(self.get_params())
        if not is_chunked(X) and self.algorithm == "auto" and self.grid is None:
            X = as_matrix(X, None)
            if len(X) <= self._begin(X.shape[1]).vectors:
                check_values(X)
                with threads(self.n_jobs) as parallel:
                    self._fit = self._solve(Masses.of_vectors(as_float32(X)), None, parallel)
                return self
        if self.partial_fit(X)._fitted().table and self.algorithm == "auto" and not isinstance(X, Iterator):
            self.refine(X)
        return self

    def partial_fit(self, X: Any, y: None = None) -> Self:
        """Take in more vectors. They are clustered, with all before them, when a result is next asked for."""
        check_parameters(self.get_params())
        with threads(self.n_jobs) as parallel:
            for chunk in checked_chunks(X, self.n_features_in_ if self._stream or self._fit else None):
                if not len(chunk):
                    continue
                self._stream, self._fit = self._stream or self._new_stream(chunk.shape[1]), None
                self._stream.add(chunk, parallel)
        return self

    def merge(self, other: "IQMeans") -> Self:
        """Take in all that another estimator has streamed on the same `grid`."""
        ours, theirs = self._stream, other._stream
        if ours is None and self.grid is not None:
            ours = self._stream = self._new_stream(len(self.grid.mean))
        if not (ours and ours.table and theirs and theirs.table):
            raise InputError("To merge, give both estimators the same `grid`, and the other one some vectors.")
        ours.table.merge(theirs.table)
        ours.count += theirs.count
        self._fit = None
        return self

    def refine(self, X: Any) -> Self:
        """Improve centres that were found from cells, by one more pass over the same vectors."""
        fit = self._fitted()
        if fit.table:
            labels, clusters, _ = fit.solution
            rows = min(self._budget.buffer, max(_ROWS_A_CLUSTER * len(fit.centres), _FEWEST_ROWS_A_BLOCK))
            buffer = np.empty((rows, self.n_features_in_), np.float32)
            vectors = regrouped(checked_chunks(X, self.n_features_in_), buffer)
            start, rng = clusters._replace(means=fit.centres), np.random.default_rng(self._seed)
            with threads(self.n_jobs) as parallel:
                self._fit = fit._replace(
                    centres=reread(vectors, fit.table, labels, start, self.shortlist, rng, parallel)
                )
        return self

    def predict(self, X: Any) -> np.ndarray:
        """The nearest centre to each vector, by comparison with all of them."""
        return self._assign(X)[0]

    def fit_predict(self, X: Any, y: None = None) -> np.ndarray:
        """`labels_` where there are any, and otherwise `predict`."""
        if isinstance(X, Iterator):
            raise InputError("`fit_predict` may read the vectors twice, so it takes no iterator. Use `fit`.")
        return self.predict(X) if self.fit(X)._fitted().table else self.labels_

    def score(self, X: Any, y: None = None) -> float:
        """Minus the summed squared distance of the vectors to their nearest centres."""
        return -float(self._assign(X)[1].sum(dtype=np.float64))

    @property
    def cluster_centers_(self) -> np.ndarray:
        """float32 [n_clusters_, d]."""
        return self._fitted().centres

    @property
    def n_clusters_(self) -> int:
        return len(self.cluster_centers_)

    @property
    def labels_(self) -> np.ndarray:
        """The clusters whose means the centres are. `predict` can find a nearer centre beyond a short list."""
        if self._fitted().table:
            raise NotFittedError("Vectors that were streamed into cells have no `labels_`. Use `predict`.")
        return self._fitted().solution.labels[: self._stream.count if self._stream else None]

    @property
    def inertia_(self) -> float:
        """The summed squared distance of the vectors to the means of their clusters, before any `refine`."""
        return self._fitted().inertia

    @property
    def n_iter_(self) -> int:
        return self._fitted().solution.passes

    @property
    def grid_(self) -> ProductGrid | None:
        """None when the vectors themselves were clustered."""
        table = self._fitted().table
        return table.grid if table else None

    def __sklearn_is_fitted__(self) -> bool:
        return bool(self._fit or self._stream)

    def _begin(self, dims: int) -> Budget:
        self.n_features_in_ = dims
        self._seed = int(np.random.default_rng(self.random_state).integers(2**63))
        self._budget = plan(self.memory_mb, dims, self.n_clusters, self.shortlist)
        return self._budget

    def _new_stream(self, dims: int) -> Stream:
        budget = self._begin(dims)
        usual = min(PUBLISHED_SIDE, budget.largest_side) if self.algorithm == "published" else budget.default_side
        side = self.grid.side if self.grid else self.grid_side or usual
        if side > budget.largest_side:
            raise InputError(f"memory_mb={self.memory_mb} holds a grid of side {budget.largest_side}, and not {side}.")
        if self.grid and len(self.grid.mean) != dims:
            raise InputError(f"The grid is for vectors of {len(self.grid.mean)} dimensions, and these have {dims}.")
        earlier = self._fit.solution.clusters if self._fit else Masses.empty(0, dims)
        return Stream(budget.buffer, side, self.grid, earlier, self._seed)

    def _fitted(self) -> _Fit:
        fit, stream = self._fit, self._stream
        if fit:
            return fit
        if stream is None or not stream.count:
            raise NotFittedError("This IQMeans has no vectors to cluster: give some to `fit` or `partial_fit`.")
        with threads(self.n_jobs) as parallel:
            table = stream.table if self.algorithm == "auto" else stream.cells(parallel)
            self._fit = self._solve(table.masses if table else stream.held(), table, parallel)
        return self._fit

    def _solve(self, points: Masses, table: CellTable | None, parallel: Parallel) -> _Fit:
        vectors, count, rng = int(points.weights.sum()), int(self.n_clusters), np.random.default_rng(self._seed)
        if vectors < (1 if self.dynamic else count):
            raise InputError(f"n_clusters={count} needs at least as many vectors, and there are {vectors}.")
        usual = PUBLISHED_ITERATIONS if self.algorithm == "published" else usual_passes(len(points.means))
        effort = Effort(usual if self.max_iter is None else self.max_iter, self.shortlist)
        if table and self.algorithm == "published":
            solution = solve_as_published(table, count, self.tau if self.dynamic else None, effort, rng, parallel)
        elif self.dynamic:
            solution = solve_dynamically(points, count, self.tau, effort, rng, parallel)
        else:
            solution = solve(points, count, effort, rng, parallel)
            if (found := len(solution.clusters.means)) < count:
                cause = "occupied cells: raise grid_side or memory_mb" if table else "distinct vectors"
                warnings.warn(f"Found {found} clusters, not {count}, as there are no more {cause}.", stacklevel=3)
        inertia = solution.clusters.scatters.sum() + points.scatters[solution.labels >= 0].sum()
        return _Fit(solution, solution.clusters.means, max(float(inertia), 0), table)

    def _assign(self, X: Any) -> list[np.ndarray]:
        origin = self.cluster_centers_.mean(axis=0)
        centres = self.cluster_centers_ - origin

        def assign(block: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            vectors = as_float32(block) - origin
            labels = nearest_rows(vectors, centres)
            return labels, np.square(vectors - centres[labels]).sum(axis=1)

        results = [assign(np.empty((0, len(origin))))]
        with threads(self.n_jobs) as parallel:
            for chunk in checked_chunks(X, len(origin)):
                results += parallel(assign, (chunk[span] for span in blocks(chunk)))
        return joined(results)
