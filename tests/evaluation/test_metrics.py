import pyarrow as pa
import pytest

from lhmst_platform.collection.stage import record_batch
from lhmst_platform.errors import InputError
from lhmst_platform.evaluation.label_sources import remember_labels
from lhmst_platform.evaluation.stage import METRICS, update_metrics
from lhmst_platform.storage.tables import FILES, IMAGES, clustering_table


@pytest.fixture
def run(make_run):
    return make_run(clusters={"use": ["objects"]})


@pytest.fixture
def measure(run, tmp_path):
    """Files are named by letters, and "A" is a copy of "a". A cluster is a word that starts with its iconic image."""

    def measure(files, *clusters):
        root = tmp_path / f"photos-{files}"
        root.mkdir(exist_ok=True)
        for name in files:
            (root / f"{name}{ord(name)}.jpg").write_bytes(b"\xff\xd8\xff" + name.lower().encode())
        record_batch(run, str(root))
        ids = {row["path"][0]: row["image_id"] for row in run.store.read(FILES).to_pylist()}
        images = [{"image_id": image_id} for image_id in sorted(set(ids.values()))]
        members = [{"iconic_image_id": ids[word[0]], "image_id": ids[name]} for word in clusters for name in word]
        for table, rows in ((IMAGES, images), (clustering_table("objects"), members)):
            run.store.write(table, pa.Table.from_pylist(rows, table.schema))
        update_metrics(run)
        return {row["name"]: row["value"] for row in run.store.read(METRICS).to_pylist()}

    return measure


@pytest.fixture
def label(run, tmp_path):
    def label(**labels):
        rows = "".join(f"{name}{ord(name)}.jpg,{text}\n" for name, text in labels.items())
        (tmp_path / "labels.csv").write_text("file,label\n" + rows)
        return remember_labels(run, tmp_path / "labels.csv")

    return label


def test_sizes_and_coverage(measure):
    assert set(measure("").values()) == {0}
    assert measure("abcdefgh", "abc", "de", "fa") == {
        "cluster_count": 3,
        "clustered_images": 6,
        "coverage": 0.75,
        "median_size": 2,
        "largest_size": 3,
    }


def test_stability_compares_the_images_that_two_batches_share(measure):
    assert "stability" not in measure("abcdx", "ab", "cd")
    grown = measure("abcde", "abe", "cd")
    assert (grown["stability"], grown["iconic_stability"]) == (1, 1)
    merged = measure("abcd", "abcd")
    assert (merged["stability"], merged["iconic_stability"]) == pytest.approx((2 / 3, 0.5))
    reclustered = measure("abcd", "ba", "dc")
    assert (reclustered["stability"], reclustered["iconic_stability"]) == (1, 0)


def test_labels_score_files_and_reach_later_ones(run, measure, label):
    measure("aAbcde")
    assert label(a="tower", A="tower", b="tower", c="", d="", f="tower") == {"f102.jpg": "matches no file"}
    assert run.notices == ["1 of 6 label rows are not scored: f102.jpg matches no file."]
    first = measure("aAbcde", "abe", "cd")
    assert (first["labelled_files"], first["pairwise_precision"], first["pairwise_recall"]) == (5, 0.75, 1)
    assert first["bcubed_precision"] == pytest.approx(0.8)
    second = measure("aAbcdef", "abe", "cd")
    assert (second["labelled_files"], second["pairwise_recall"]) == (6, 0.5)


def test_an_image_in_two_clusters_counts_for_the_larger(measure, label):
    measure("abcde")
    label(a="tower", b="tower", c="tower", d="gate", e="gate")
    assert measure("abcde", "abcd", "de")["pairwise_precision"] == 0.5


def test_labels_of_another_collection_are_refused_and_the_old_ones_stay(measure, label):
    measure("ab")
    label(a="tower", b="tower")
    with pytest.raises(InputError, match=r"No row.*z122\.jpg matches no file"):
        label(z="gate")
    assert measure("ab", "ab")["pairwise_f1"] == 1


def test_labels_that_look_alike_are_pointed_out(run, measure, label):
    measure("abc")
    label(a="Old tower", b="old-tower", c="gate")
    assert run.notices == ["These labels look alike, but count as different objects: Old tower | old-tower"]
