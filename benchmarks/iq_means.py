"""IQ-means beside faiss and SuperKMeans: `python -m benchmarks.iq_means PHOTOS [--parts ...]`.

varied: right results on 20 data sets. peers: real RootSIFT vectors in memory. frontier: the time to reach each
distortion of SuperKMeans. predict: against faiss' flat search. tau: the dynamic form on data without gaps.
mixtures: and on a known k. plots: time and distortion against k and n. stream: vectors simulated from the real ones,
beyond memory. look: the clusterers by look, on a synced project.
"""

import argparse
import json
import resource
import time
from functools import partial
from pathlib import Path

import faiss
import numpy as np
from superkmeans import SuperKMeans
from threadpoolctl import threadpool_limits

from benchmarks.harness import parser_with_parts
from benchmarks.iq_means_methods import (
    OURS,
    Method,
    Result,
    by_faiss,
    by_iq_means,
    by_superkmeans,
    distortion,
    measure,
    warm_up,
)
from benchmarks.iq_means_plots import plot_all, plot_purging
from benchmarks.iq_means_varied import judge, varied_problems
from benchmarks.iq_means_vectors import SimulatedStream, cached_path, mixture, patch_vectors, root_sift_vectors
from lhmst_platform import IQMeans, Project
from lhmst_platform.clusters.inputs import ClusterInputs
from lhmst_platform.evaluation.labels import match_files, read_labels
from lhmst_platform.evaluation.scores import pairwise
from lhmst_platform.storage.tables import FILES

_CLOSE = 1.015
_MOST_REFINEMENTS = 4
_HELD_OUT = 50_000
_PATCHES, _PATCH_CLUSTERS = 102_400, 1000
_THEIR_SETTINGS = [
    ("rabitq", 0),
    ("lvq4", 0),
    *((quantizer, passes) for quantizer in ("f32", "sq8") for passes in range(3)),
]
_OUR_SETTINGS = [(0, 32), (1, 32), (1, 64), (2, 64), (3, 64), (4, 128), (None, 128)]  # max_iter and shortlist
_TAUS = np.arange(1, 20) / 20


def varied(options: argparse.Namespace) -> None:
    print("Over three seeds: rows with a wrong centre, and the worst error of `score` and distortion against KMeans.")
    for problems in zip(*(varied_problems(20_000, seed) for seed in range(3)), strict=True):
        wrong, errors, distortions = zip(*(judge(problem, seed) for seed, problem in enumerate(problems)), strict=True)
        shape = "{:,} × {:,}".format(*problems[0].vectors.shape)
        print(f"{problems[0].name:34}{shape:>16}{sum(wrong):3} {max(errors):.0e} {max(distortions):.3f}", flush=True)


@threadpool_limits.wrap(1)
def frontier(options: argparse.Namespace) -> None:
    """CPU times on one thread, which other work on the machine disturbs least."""
    for dims in options.dims:
        vectors = (
            real_vectors(options, options.vectors)
            if dims == 128
            else patch_vectors(options.photos, _PATCHES, dims, options.cache)
        )
        clusters = options.clusters if dims == 128 else _PATCH_CLUSTERS
        warm_up(vectors)
        run = partial(measure, vectors=vectors, clusters=clusters, scored=options.scored // 5, clock=time.process_time)
        ours = {}
        for passes, length in _OUR_SETTINGS:
            ours[f"max_iter={passes}, shortlist={length}"] = run(
                partial(by_iq_means, max_iter=passes, shortlist=length, n_jobs=1)
            )
        default = list(ours.values())[-1]
        print(f"{len(vectors):,} × {dims}, k = {clusters:,}. Our default: {default.seconds:.2f} s, distortion 1.")
        for quantizer, passes in (setting for setting in _THEIR_SETTINGS if setting[0] in options.quantizers):
            theirs = run(partial(by_superkmeans, quantizer=quantizer, iters_refinement=passes, n_threads=1))
            print(
                f"{quantizer:7}{passes} passes {theirs.seconds:6.2f} s {theirs.distortion / default.distortion:.3f}",
                end=": ",
            )
            if enough := [(result, name) for name, result in ours.items() if result.distortion <= theirs.distortion]:
                result, name = min(enough)
                print(
                    f"{result.seconds:.2f} s, {theirs.seconds / result.seconds:.1f}× as fast (target 3×), {name}",
                    flush=True,
                )
            else:
                print("not reached", flush=True)


@threadpool_limits.wrap(1)
def predict(options: argparse.Namespace) -> None:
    """CPU times on one thread."""
    vectors = real_vectors(options, options.vectors)
    model = IQMeans(options.clusters, n_jobs=1, random_state=0).fit(vectors)
    model.predict(vectors[:10])
    flat = faiss.IndexFlatL2(vectors.shape[1])
    flat.add(model.cluster_centers_)
    start = time.process_time()
    ours, middle = model.predict(vectors), time.process_time()
    theirs, end = flat.search(vectors, 1)[1][:, 0], time.process_time()
    print(
        f"{len(vectors):,} vectors, k = {options.clusters:,}: {middle - start:.2f} s, faiss {end - middle:.2f} s,",
        end=" ",
    )
    print(f"{(end - middle) / (middle - start):.1f}× as fast (target 2×)")
    rows = np.flatnonzero(ours != theirs)
    near, far = (
        np.square(vectors[rows].astype(float) - model.cluster_centers_[labels[rows]]).sum(axis=1)
        for labels in (ours, theirs)
    )
    print(
        f"They differ in {len(rows)} rows. In float64, faiss has the nearer centre in {np.count_nonzero(far < near)}."
    )


def tau(options: argparse.Namespace) -> None:
    sets = {
        "RootSIFT": real_vectors(options, 100_000),
        "DINOv2 patches": patch_vectors(options.photos, 100_000, 384, options.cache),
    }
    curves = {}
    for name, vectors in sets.items():
        for start in options.starts:
            model = IQMeans(start, dynamic=True, random_state=0).fit(vectors)
            counts = curves[name, start] = [model.n_clusters_at(value) for value in _TAUS]
            largest = np.bincount(model.labels_).max() / len(vectors)
            steps = np.abs(np.diff(np.log(counts)))
            print(f"{name}, from {start:,}: {counts}. The largest step is {np.exp(steps.max()):.2f}-fold (target 3).")
            print(f"At the default the largest cluster has {largest:.1%} of the points (target 5%).", flush=True)
    plot_purging(_TAUS, curves).savefig(options.plots / "iq-means-tau.png")


def peers(options: argparse.Namespace) -> None:
    vectors = real_vectors(options, options.vectors)
    print(f"{len(vectors):,} RootSIFT vectors, k = {options.clusters:,}. Distortion on the first {options.scored:,}.")
    kept = cached_path(
        options.cache, f"peers-{len(vectors)}-{options.clusters}-{options.scored}", options.photos
    ).with_suffix(".json")
    reused = json.loads(kept.read_text()) if options.reuse_peers and kept.exists() else {}
    results: dict[str, Result] = {}

    def run(name: str, method: Method) -> Result:
        is_reused = name in reused and name not in OURS
        result = Result(*reused[name]) if is_reused else measure(method, vectors, options.clusters, options.scored)
        results[name] = result
        base = results["faiss"]
        print(
            f"{name:42}{result.seconds:8.2f} s {base.seconds / result.seconds:6.1f}× faiss' speed",
            f"{result.distortion / base.distortion:7.4f} of its distortion, {result.clusters:,} clusters",
            "(from an earlier run)" if is_reused else "",
            flush=True,
        )
        return result

    close = _CLOSE * run("faiss", by_faiss).distortion
    for quantizer in ("f32", "sq8"):
        for passes in range(_MOST_REFINEMENTS + 1):
            method = partial(by_superkmeans, quantizer=quantizer, iters_refinement=passes)
            if run(f"SuperKMeans, {quantizer}, {passes} refinement passes", method).distortion <= close:
                break
    kept.write_text(json.dumps(results))
    theirs = [result for name, result in results.items() if name != "faiss"]
    default, fastest, *_ = (run(name, method) for name, method in OURS.items())
    if enough := [result.seconds for result in theirs if result.distortion <= close]:
        print(f"Default: {min(enough) / default.seconds:.1f}× as fast as SuperKMeans gets within 1.5% (target 2×)")
    quickest = min(theirs)
    print(f"Fastest: {quickest.seconds / fastest.seconds:.1f}× as fast as SuperKMeans' fastest (target 1×),", end=" ")
    print(f"at {fastest.distortion / quickest.distortion:.4f} of its distortion")


def plots(options: argparse.Namespace) -> None:
    plot_all(real_vectors(options, options.vectors // 5), options.vectors // 10, options.clusters // 10, options.plots)


def stream(options: argparse.Namespace) -> None:
    """Sizes are in proportion to `--streamed`: a cluster for 1,000 vectors, and 8 GB for 100M."""
    count, clusters, gigabytes = options.streamed, options.streamed // 1000, options.streamed * 8e-8
    real = real_vectors(options, min(options.vectors, count // 100))
    held_out = np.concatenate(list(SimulatedStream(real, _HELD_OUT, seed=1)), dtype=np.float32)
    chunks = SimulatedStream(real, count, seed=0)
    again = SimulatedStream(real, int(options.reread * count), seed=0)
    del real
    print(f"{count:,} simulated vectors, k = {clusters:,}, {gigabytes:g} GB. Times include the simulation.", flush=True)

    model, start = IQMeans(clusters, memory_mb=750 * gigabytes, random_state=0), time.perf_counter()
    once = model.partial_fit(chunks).cluster_centers_, time.perf_counter() - start, peak_gigabytes()
    twice = model.refine(again).cluster_centers_, time.perf_counter() - start, peak_gigabytes()
    del model, again
    print(f"IQMeans took {twice[1]:.0f} s.", flush=True)

    # SuperKMeans turns its sample in place, so 90% of the memory can hold vectors. Its centres come back turned too.
    sample, filled = np.empty((int(0.9e9 * gigabytes) // 512, 128), np.float32), 0
    for chunk in chunks:
        sample[filled : filled + len(chunk)] = chunk[: len(sample) - filled]
        if (filled := filled + len(chunk)) >= len(sample):
            break
    unturned, start = sample[:5000].copy(), time.perf_counter()
    centres = SuperKMeans(clusters, 128, hierarchical=True).train(sample, overwrite_input=True)
    seconds = time.perf_counter() - start
    theirs = centres @ np.linalg.lstsq(sample[:5000], unturned)[0], seconds, peak_gigabytes()

    rows = {
        f"SuperKMeans on {len(sample):,}": theirs,
        "IQMeans, cells only": once,
        f"IQMeans, {options.reread:.0%} read again": twice,
    }
    distortions = [distortion(held_out, centres) for centres, _, _ in rows.values()]
    for (name, (centres, seconds, peak)), found in zip(rows.items(), distortions, strict=True):
        print(f"{name:28}{seconds:6.0f} s {peak:5.2f} GB {len(centres):,} clusters", end=" ")
        print(f"{found / distortions[0]:.4f} of SuperKMeans' distortion on {_HELD_OUT:,} held-out vectors")


def mixtures(options: argparse.Namespace) -> None:
    print("128-dimensional mixtures, 200 vectors a component on average, from 5 times the true k. Three seeds each.")
    for components, separation in [(20, 1), (100, 3), (100, 1), (100, 0.6), (100, 0.4), (500, 1)]:
        found = []
        for seed in range(3):
            vectors, truth = mixture(components, 200 * components, 128, separation, np.random.default_rng(seed))
            model = IQMeans(5 * components, dynamic=True, random_state=seed).fit(vectors)
            found.append(f"{model.n_clusters_} (F1 {pairwise(truth, model.labels_).f1:.3f})")
        print(f"true k {components}, separation {separation}: {', '.join(found)}", flush=True)


def look(options: argparse.Namespace) -> None:
    if not (options.project and options.labels):
        print("The part `look` needs --project and --labels.")
        return
    with Project(options.project).open_run() as run:
        files, inputs = run.store.read(FILES), ClusterInputs(run)
        image_of = dict(zip(files["path"].to_pylist(), files["image_id"].to_pylist(), strict=True))
        labels = match_files(read_labels(options.labels), image_of).labels
        labelled = {image_of[path]: label for path, label in labels.items() if label}
        nodes = np.flatnonzero(np.isin(inputs.image_ids, list(labelled)))
        truth = np.array([labelled[image_id] for image_id in inputs.image_ids[nodes]])
        print(f"{len(nodes):,} of {len(inputs.image_ids):,} images have one of {len(set(truth))} labels.")
        for vectors in ["embeddings", "aggregated features"][inputs.embeddings is None :]:
            for name in ("iq_means", "dynamic_iq_means"):
                clustering = run.plugins.clusterer(name).cluster(inputs)
                groups = np.arange(len(inputs.image_ids))
                groups[clustering.member] = clustering.iconic
                scores = " / ".join(f"{score:.2f}" for score in pairwise(truth, groups[nodes]))
                print(f"{name} on {vectors}: {len(set(clustering.iconic))} clusters, precision / recall / F1 {scores}")
            inputs.embeddings = None


def real_vectors(options: argparse.Namespace, count: int) -> np.ndarray:
    vectors = root_sift_vectors(options.photos, count, options.cache)
    warm_up(vectors)
    return vectors


def peak_gigabytes() -> float:
    """Of this process, so far."""
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9


def main() -> None:
    parts = {part.__name__: part for part in (varied, mixtures, tau, look, plots, frontier, predict, peers, stream)}
    parser = parser_with_parts(__doc__, list(parts))
    parser.add_argument("photos", type=Path, help="1,000 photos give 1M vectors, which are kept in the cache")
    parser.add_argument("--vectors", type=int, default=1_000_000, help="the plots are around a tenth of this")
    parser.add_argument("--clusters", type=int, default=10_000, help="the plots are around a tenth of this")
    parser.add_argument("--scored", type=int, default=100_000, help="how many vectors are assigned exactly")
    parser.add_argument("--dims", type=int, nargs="+", choices=[128, 384, 1152], default=[128, 384, 1152])
    parser.add_argument("--quantizers", nargs="+", default=["f32", "sq8", "lvq4", "rabitq"], help="of SuperKMeans")
    parser.add_argument("--starts", type=int, nargs="+", default=[500, 2000], help="the initial k, for `tau`")
    parser.add_argument("--streamed", type=int, default=100_000_000)
    parser.add_argument("--reread", type=float, default=0.3, help="the share of the stream that `refine` reads again")
    parser.add_argument("--reuse-peers", action="store_true", help="take the peers' last results from the cache")
    parser.add_argument("--plots", type=Path, default=Path("docs/images"))
    parser.add_argument("--project", type=Path, help="for `look`: synced, with or without an embedder")
    parser.add_argument("--labels", type=Path, help="for `look`")
    options = parser.parse_args()
    options.cache.mkdir(parents=True, exist_ok=True)
    for name in options.parts:
        parts[name](options)
    print(f"Peak memory: {peak_gigabytes():.2f} GB")


if __name__ == "__main__":
    main()
