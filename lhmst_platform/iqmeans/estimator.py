"""`IQMeans`, an estimator in scikit-learn's manner that does not need scikit-learn."""

import warnings
from collections.abc import Iterator
from functools import partial
from typing import Any, Literal, NamedTuple, Self

import numpy as np

from lhmst_platform.errors import InputError
from lhmst_platform.iqmeans.cells import CellTable
from lhmst_platform.iqmeans.grid import ProductGrid
from lhmst_platform.iqmeans.masses import Masses
from lhmst_platform.iqmeans.nearest import nearest_centres, squared_distances
from lhmst_platform.iqmeans.parameters import Parameters, check_parameters
from lhmst_platform.iqmeans.precision import DOUBLE, LARGEST_SINGLE, SINGLE, distinct_rows, working_type
from lhmst_platform.iqmeans.published import PUBLISHED_ITERATIONS, PUBLISHED_SIDE, solve_as_published
from lhmst_platform.iqmeans.purging import Overlaps, Purging, solve_dynamically
from lhmst_platform.iqmeans.solver import Effort, Solution, solve, usual_passes, usual_starts
from lhmst_platform.iqmeans.stream import Stream, plan, reread
from lhmst_platform.iqmeans.threads import Parallel, joined, serially, threads
from lhmst_platform.iqmeans.vectors import Chunk, as_matrix, blocks, checked_chunks, is_chunked

_MOST_SORTED_VALUES = 1 << 18  # up to here, sorting the vectors costs next to nothing


class _Fit(NamedTuple):
    solution: Solution
    centres: np.ndarray
    inertia: float
    table: CellTable | None  # None when the vectors themselves were clustered
    overlaps: Overlaps | None


class IQMeans(Parameters):
    """k-means for very many vectors and clusters. One `random_state` gives one result, whatever `n_jobs` is.

    Parameters
    ----------
    n_clusters : the number of clusters or, with `dynamic`, the number to start from.
    init : "split" is hierarchical splitting. "k-means++" and "random" draw centres, which is slow for a large k.
        An [n_clusters, d] array gives them, and cluster i then goes on from row i.
    n_init : how many starts to make, keeping the one with the least inertia. "auto" makes more for a small input.
    algorithm : "auto" clusters the vectors themselves while they fit `memory_mb`. Beyond that it clusters their
        cells, and then reads the vectors once more if it can. "grid" always clusters cells, and reads once.
        "published" is the algorithm of Avrithis et al., "Web-scale image clustering revisited", ICCV 2015.
    dynamic : find the number of clusters, by purging those that overlap.
    tau : between 0 and 1. A higher value purges more.
    gap : clusters this many standard deviations apart are distinct. Those that no gap parts form an island.
    max_share : an island with more of the points than this is left in pieces, unless it is Gaussian or has few.
    max_iter : the most passes over the points: by default 6, more for a small input, and 20 for "published".
    tol : a pass that saves less than this share of the inertia is the last.
    shortlist : how many nearby centres a point is compared with in a pass.
    memory_mb : the budget for all that a fit allocates, however many vectors there are.
    grid : a trained `ProductGrid`. Estimators that share one can be merged.
    grid_side : the words in each half of a grid that is trained here. By default it follows `n_clusters`.
    n_jobs : the number of threads. None and -1 mean all cores.
    random_state : a seed, a numpy generator, or None.

    A pass takes O(n * shortlist * d) time. Arithmetic is in float32, or in float64 for vectors that need it.
    """

    _stream: Stream | None = None
    _fit: _Fit | None = None

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        init: Literal["split", "k-means++", "random"] | Any = "split",
        n_init: int | Literal["auto"] = "auto",
        algorithm: Literal["auto", "grid", "published"] = "auto",
        dynamic: bool = False,
        tau: float = 0.6,
        gap: float = 4.5,
        max_share: float = 0.05,
        max_iter: int | None = None,
        tol: float = 1e-4,
        shortlist: int = 128,
        memory_mb: float = 4096,
        grid: ProductGrid | None = None,
        grid_side: int | None = None,
        n_jobs: int | None = None,
        random_state: int | np.random.Generator | np.random.RandomState | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.init = init
        self.n_init = n_init
        self.algorithm = algorithm
        self.dynamic = dynamic
        self.tau = tau
        self.gap = gap
        self.max_share = max_share
        self.max_iter = max_iter
        self.tol = tol
        self.shortlist = shortlist
        self.memory_mb = memory_mb
        self.grid = grid
        self.grid_side = grid_side
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(self, X: Any, y: None = None, sample_weight: Any = None) -> Self:
        """Start afresh on an [n, d] array or memory map of any real type, or on an iterable of such chunks.

        `sample_weight` goes with one array, and says how many times each vector counts.
        """
        self._stream = self._fit = None
        check_parameters(self.get_params())
        if not is_chunked(X) and self.algorithm == "auto" and self.grid is None:
            X = as_matrix(X, None)
            self._begin(X.shape[1])
            if 0 < len(X) <= self._budget(SINGLE).vectors:
                with threads(self.n_jobs) as parallel:
                    (chunk,) = checked_chunks(X, sample_weight, None, parallel)
                    dtype = working_type(X, chunk.largest)
                    if len(X) <= self._budget(dtype).vectors:
                        self._fit = self._solve_vectors(chunk.masses(slice(None), dtype), parallel)
                        return self
        self.partial_fit(X, sample_weight=sample_weight)
        if self._fitted().table and self.algorithm == "auto" and not isinstance(X, Iterator):
            self.refine(X, sample_weight)
        return self

    def partial_fit(self, X: Any, y: None = None, sample_weight: Any = None) -> Self:
        """Take in more vectors. They are clustered, with all before them, when a result is next asked for."""
        check_parameters(self.get_params())
        dims = self.n_features_in_ if self._stream or self._fit else None
        with threads(self.n_jobs) as parallel:
            for chunk in checked_chunks(X, sample_weight, dims, parallel):
                if len(chunk.vectors):
                    self._stream, self._fit = self._stream or self._new_stream(chunk.vectors.shape[1]), None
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

    def refine(self, X: Any, sample_weight: Any = None) -> Self:
        """Improve centres that were found from cells, by one more pass over the same vectors."""
        fit = self._fitted()
        if fit.table:
            start = fit.solution._replace(clusters=fit.solution.clusters._replace(means=fit.centres))
            rows, rng = self._budget(fit.centres.dtype).buffer, np.random.default_rng(self._seed)
            with threads(self.n_jobs) as parallel:
                chunks = checked_chunks(X, sample_weight, self.n_features_in_, parallel)
                self._fit = fit._replace(centres=reread(chunks, rows, fit.table, start, self.shortlist, rng, parallel))
        return self

    def predict(self, X: Any) -> np.ndarray:
        """The nearest centre to each vector, exactly as by comparing it with all of them in float64."""
        return self._assign(X, None)[0]

    def fit_predict(self, X: Any, y: None = None, sample_weight: Any = None) -> np.ndarray:
        """`labels_` where there are any, and otherwise `predict`."""
        self.fit(_readable_twice(X), sample_weight=sample_weight)
        return self.predict(X) if self._fitted().table else self.labels_

    def transform(self, X: Any) -> np.ndarray:
        """[n, n_clusters_]: the distance to each centre. It is float32 for float32 vectors, and otherwise float64."""
        centres = self.cluster_centers_.astype(DOUBLE)

        def distances_of(chunk: Chunk) -> np.ndarray:
            single = chunk.vectors.dtype == SINGLE and max(chunk.largest, np.abs(centres).max()) <= LARGEST_SINGLE
            distances = np.empty((len(chunk.vectors), len(centres)), SINGLE if single else DOUBLE)

            def fill(span: slice) -> None:
                distances[span] = np.sqrt(squared_distances(chunk.masses(span, DOUBLE).means, centres))

            parallel(fill, blocks(len(distances), max(centres.shape)))
            return distances

        with threads(self.n_jobs) as parallel:
            parts = list(map(distances_of, checked_chunks(X, None, self.n_features_in_, parallel)))
        return parts[0] if len(parts) == 1 else np.concatenate([np.empty((0, len(centres)), SINGLE), *parts])

    def fit_transform(self, X: Any, y: None = None, sample_weight: Any = None) -> np.ndarray:
        return self.fit(_readable_twice(X), sample_weight=sample_weight).transform(X)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """The names of the columns of `transform`, for pipelines."""
        return np.array([f"iqmeans{cluster}" for cluster in range(self.n_clusters_)], object)

    def score(self, X: Any, y: None = None, sample_weight: Any = None) -> float:
        """Minus the summed squared distance of the vectors to their nearest centres."""
        return -float(self._assign(X, sample_weight)[1].sum())

    def n_clusters_at(self, tau: float) -> int:
        """How many clusters this dynamic fit would have left at another `tau`. It takes no pass over the vectors."""
        check_parameters({**self.get_params(), "tau": tau})
        if (overlaps := self._fitted().overlaps) is None:
            raise InputError('`n_clusters_at` needs a fit with dynamic=True, and another algorithm than "published".')
        return int(overlaps.purge(tau)[0].sum())

    @property
    def cluster_centers_(self) -> np.ndarray:
        """[n_clusters_, d]: float32, or float64 where the vectors needed it."""
        return self._fitted().centres

    @property
    def n_clusters_(self) -> int:
        return len(self.cluster_centers_)

    @property
    def labels_(self) -> np.ndarray:
        """The clusters whose means the centres are. `predict` can find a nearer centre beyond a short list."""
        if self._fitted().table:
            raise _not_fitted("Vectors that were streamed into cells have no `labels_`. Use `predict`.")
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

    def _begin(self, dims: int) -> None:
        self.n_features_in_ = dims
        self._seed = int(np.random.default_rng(self.random_state).integers(2**63))
        self._budget = partial(plan, self.memory_mb, dims, self.n_clusters, self.shortlist)
        self._init = self.init if isinstance(self.init, str) else _given_centres(self.init, self.n_clusters, dims)

    def _new_stream(self, dims: int) -> Stream:
        self._begin(dims)
        if self.grid and len(self.grid.mean) != dims:
            raise InputError(f"The grid is for vectors of {len(self.grid.mean)} dimensions, and these have {dims}.")
        earlier = self._fit.solution.clusters if self._fit else Masses.empty(0, dims, SINGLE)
        usual_side = PUBLISHED_SIDE if self.algorithm == "published" else None
        return Stream(self._budget, self.grid, self.grid_side, usual_side, earlier, self._seed)

    def _fitted(self) -> _Fit:
        fit, stream = self._fit, self._stream
        if fit:
            return fit
        if stream is None or not stream.count:
            raise _not_fitted("This IQMeans has no vectors to cluster: give some to `fit` or `partial_fit`.")
        with threads(self.n_jobs) as parallel:
            if table := stream.table if self.algorithm == "auto" else stream.cells(parallel):
                self._check_enough(stream.count, table.masses)
                self._fit = self._solve(table.masses, table, parallel)
            else:
                self._fit = self._solve_vectors(stream.held(), parallel)
        return self._fit

    def _solve_vectors(self, vectors: Masses, parallel: Parallel) -> _Fit:
        """A few vectors are sorted and their copies joined, so that neither order nor repetition decides anything."""
        self._check_enough(len(vectors.means), vectors)
        counting = vectors.weights > 0
        points = vectors if counting.all() else vectors.take(counting)
        places: np.ndarray | slice = slice(None)
        if points.means.size <= _MOST_SORTED_VALUES:
            firsts, places = distinct_rows(points.means)
            points = Masses(points.means[firsts], *(np.bincount(places, column) for column in points[1:]))
        fit = self._solve(points, None, parallel)
        labels = np.empty(len(counting), np.int32)
        labels[counting] = fit.solution.labels[places]
        if not counting.all():
            labels[~counting] = nearest_centres(vectors.means[~counting], fit.centres, parallel)[0]
        return fit._replace(solution=fit.solution._replace(labels=labels))

    def _check_enough(self, vectors: int, points: Masses) -> None:
        if not points.weights.any():
            raise InputError("Every sample_weight is zero, so there is nothing to cluster.")
        if max(vectors, points.weights.sum()) < self.n_clusters and not self.dynamic:
            raise InputError(f"n_clusters={self.n_clusters} needs at least as many vectors, and n_samples={vectors}.")

    def _solve(self, points: Masses, table: CellTable | None, parallel: Parallel) -> _Fit:
        count, rng = int(self.n_clusters), np.random.default_rng(self._seed)
        usual = PUBLISHED_ITERATIONS if self.algorithm == "published" else usual_passes(len(points.means))
        starts = usual_starts(points, count) if self.n_init == "auto" else self.n_init
        effort = Effort(usual if self.max_iter is None else self.max_iter, self.shortlist, self.tol, self._init, starts)
        overlaps = None
        if table and self.algorithm == "published":
            solution = solve_as_published(table, count, self.tau if self.dynamic else None, effort, rng, parallel)
        elif self.dynamic:
            purging = Purging(self.tau, self.gap, self.max_share)
            solution, overlaps = solve_dynamically(points, count, purging, effort, rng, parallel)
        else:
            solution = solve(points, count, effort, rng, parallel)
            if (found := len(solution.clusters.means)) < count:
                cause = "occupied cells: raise grid_side or memory_mb" if table else "distinct vectors"
                warnings.warn(f"Found {found} clusters, not {count}, as there are no more {cause}.", stacklevel=4)
        inertia = solution.clusters.scatters.sum() + points.scatters[solution.labels >= 0].sum()
        return _Fit(solution, solution.clusters.means, max(float(inertia), 0), table, overlaps)

    def _assign(self, X: Any, sample_weight: Any) -> list[np.ndarray]:
        """Labels, and weighted squared distances."""
        centres, results = self.cluster_centers_, [(np.empty(0, np.int32), np.empty(0))]
        with threads(self.n_jobs) as parallel:
            for chunk in checked_chunks(X, sample_weight, self.n_features_in_, parallel):
                labels, distances = nearest_centres(chunk.vectors, centres, parallel)
                results.append((labels, distances if chunk.weights is None else distances * chunk.weights))
        return joined(results)


def _given_centres(init: Any, count: int, dims: int) -> np.ndarray:
    try:
        (centres,) = checked_chunks(as_matrix(init, None), None, None, serially)
    except InputError as error:
        raise InputError(f"init is no array of centres. {error}") from error
    if centres.vectors.shape != (count, dims):
        raise InputError(f"init needs the shape {(count, dims)}, a row for each cluster, not {centres.vectors.shape}.")
    return centres.vectors.astype(DOUBLE)


def _readable_twice(X: Any) -> Any:
    if isinstance(X, Iterator):
        raise InputError("This method may read the vectors twice, so it takes no iterator. Use `fit`.")
    return X


def _not_fitted(message: str) -> Exception:
    from lhmst_platform.iqmeans.unfitted import NotFittedError  # it loads scikit-learn, which takes a second

    return NotFittedError(message)
