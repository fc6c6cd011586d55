import pyarrow as pa
import pytest

from lhmst_platform.storage.store import Store, Table

NUMBERS = Table("numbers", pa.schema({"n": pa.int64()}))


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
