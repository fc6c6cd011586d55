import pyarrow as pa
import pytest

from lhmst_platform.errors import RefusedError
from lhmst_platform.storage.atomic import write_atomically
from lhmst_platform.storage.store import Store, Table

NUMBERS = Table("numbers", pa.schema({"n": pa.int64()}), lasting=True)


def numbers(store):
    return store.read(NUMBERS)["n"].to_pylist()


def test_appends_keep_their_order_in_few_parts(tmp_path):
    store = Store(tmp_path)
    for n in range(100):
        store.append(NUMBERS, pa.table({"n": [n]}))
    store.collect_garbage()
    assert numbers(Store(tmp_path)) == list(range(100))
    assert len(list(tmp_path.glob("numbers/*"))) <= 7


def test_a_failed_transaction_changes_nothing(tmp_path):
    store = Store(tmp_path)
    store.write(NUMBERS, pa.table({"n": [1]}), "first")
    with pytest.raises(KeyboardInterrupt), store.transaction():
        store.write(NUMBERS, pa.table({"n": [2]}), "second")
        raise KeyboardInterrupt
    store.collect_garbage()
    for reader in (store, Store(tmp_path)):
        assert (numbers(reader), reader.key("numbers")) == ([1], "first")


def test_the_version_follows_the_rows_and_not_the_key(tmp_path):
    store, versions = Store(tmp_path), []
    for rows, key in [([1], "a"), ([1], "b"), ([2], "b")]:
        store.write(NUMBERS, pa.table({"n": rows}), key)
        versions.append(store.version("numbers"))
    assert versions[0] == versions[1] != versions[2]


@pytest.mark.parametrize("pattern", ["numbers/*", "manifest.json"])
def test_a_cut_off_file_is_named_with_the_remedy(tmp_path, pattern):
    Store(tmp_path).write(NUMBERS, pa.table({"n": [1]}))
    (path,) = tmp_path.glob(pattern)
    path.write_bytes(path.read_bytes()[:20])
    with pytest.raises(RefusedError, match=f"{path.name} is damaged.*delete its folder `store`"):
        numbers(Store(tmp_path))


def test_a_store_that_lacks_a_part_is_refused_and_loses_no_other(tmp_path):
    store = Store(tmp_path)
    store.write(NUMBERS, pa.table({"n": [1]}))
    (listed,) = store.parts("numbers")
    other = listed.rename(listed.with_stem("newer"))
    with pytest.raises(RefusedError, match=f"{listed.name} is missing"):
        store.collect_garbage()
    assert other.exists()


def test_a_folder_that_a_nas_added_stops_no_run(tmp_path):
    store = Store(tmp_path)
    for n in (1, 2):
        store.write(NUMBERS, pa.table({"n": [n]}))
    (tmp_path / "numbers" / "@eaDir").mkdir()
    store.collect_garbage()
    assert list(tmp_path.glob("numbers/*.parquet")) == store.parts("numbers")


def test_a_failed_write_names_the_file_that_was_asked_for(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"absent/words\.npz"):
        write_atomically(tmp_path / "absent" / "words.npz", b"")


@pytest.mark.parametrize("text", ["{}", "null", '{"format": 2}', '{"format": 2, "entries": {"files": {}}}'])
def test_a_manifest_of_another_shape_is_named(tmp_path, text):
    (tmp_path / "manifest.json").write_text(text)
    with pytest.raises(RefusedError, match=r"manifest\.json is damaged"):
        Store(tmp_path)
