"""IQ-means beside faiss and SuperKMeans: `python -m benchmarks.iq_means PHOTOS [--parts ...]`.

peers: real RootSIFT vectors in memory. plots: the paper's three plots. stream: vectors simulated from the real ones,
beyond memory. mixtures: the dynamic form on a known k. look: the clusterers by look, on a synced project.
"""

import argparse
import hashlib
import json
import resource
import time
from functools import partial
from pathlib import Path

import numpy as np
from superkmeans import SuperKMeans

from benchmarks.harness import parser_with_parts
from benchmarks.iq_means_methods import OURS, Method, Result, by_faiss, by_superkmeans, distortion, measure, warm_up
from benchmarks.iq_means_plots import plot_all
from benchmarks.iq_means_vectors import SimulatedStream, mixture, root_sift_vectors
from lhmst_platform import IQMeans, Project
from lhmst_platform.clusters.inputs import ClusterInputs
from lhmst_platform.evaluation.labels import match_files, read_labels
from lhmst_platform.evaluation.scores import pairwise
from lhmst_platform.iqmeans.vectors import regrouped
from lhmst_platform.storage.tables import FILES

_CLOSE = 1.015
_MOST_REFINEMENTS = 4
_HELD_OUT = 50_000


def peers(options: argparse.Namespace) -> None:
    vectors = real_vectors(options, options.vectors)
    print(f"{len(vectors):,} RootSIFT vectors, k = {options.clusters:,}. Distortion on the first {options.scored:,}.")
    kept = options.cache / f"{name_of(options.photos)}-{len(vectors)}-{options.clusters}-{options.scored}.json"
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
    sample = next(regrouped(chunks, np.empty((int(0.9e9 * gigabytes) // 512, 128), np.float32)))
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
    vectors = root_sift_vectors(options.photos, count, options.cache / f"{name_of(options.photos)}.npy")
    warm_up(vectors)
    return vectors


def name_of(photos: Path) -> str:
    return "root-sift-" + hashlib.sha256(bytes(photos.resolve())).hexdigest()[:10]


def peak_gigabytes() -> float:
    """Of this process, so far."""
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9


def main() -> None:
    parts = {part.__name__: part for part in (mixtures, look, plots, peers, stream)}
    parser = parser_with_parts(__doc__, list(parts))
    parser.add_argument("photos", type=Path, help="1,000 photos give 1M vectors, which are kept in the cache")
    parser.add_argument("--vectors", type=int, default=1_000_000, help="the plots are around a tenth of this")
    parser.add_argument("--clusters", type=int, default=10_000, help="the plots are around a tenth of this")
    parser.add_argument("--scored", type=int, default=100_000, help="how many vectors are assigned exactly")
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
