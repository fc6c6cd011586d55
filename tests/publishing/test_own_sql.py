"""`lhmst sql` reads anything, replaces no file, and installs nothing."""

import pytest

from lhmst_platform import Project
from lhmst_platform.errors import InputError, RefusedError


@pytest.fixture
def library(project, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine.csv").write_text("path,copy\na.jpg,7\n")
    project.sync([["a.jpg", "b.jpg"]])
    return Project(project.directory)


def test_no_statement_replaces_a_file(library, tmp_path):
    def files():
        return {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}

    before = files()
    for query in [
        "COPY images TO 'photos/a.jpg'",
        "COPY images TO 'photos/new.csv'",
        "SELECT 'é'; /* to */ copy (FROM 'mine.csv' WHERE path SIMILAR TO 'é') -- x\n to 'mine.csv' (HEADER)",
        "COPY images TO 'photos' (FORMAT csv, PARTITION_BY width, OVERWRITE)",
        'COPY images TO "mine.csv"',
        "COPY images TO $$mine.csv$$",
        "WITH written AS (COPY images TO 'mine.csv') FROM written",
        "EXPLAIN ANALYZE COPY images TO 'mine.csv'",
        "PREPARE write AS COPY images TO 'mine.csv'; EXECUTE write",
        "EXPORT DATABASE 'photos'",
        "SET log_query_path = 'mine.csv'; SELECT 1",
        "PRAGMA enable_profiling; PRAGMA profiling_output = 'mine.csv'; SELECT 1",
        "CALL enable_logging(storage = 'file', storage_path = 'mine.csv')",
    ]:
        with pytest.raises(RefusedError):
            library.sql(query)
    assert files() == before


def test_no_extension_is_downloaded(library):
    assert library.sql("SELECT current_setting('autoinstall_known_extensions')").rows == [(False,)]
    for query in [
        "INSTALL none FROM 'nowhere'",
        "FORCE INSTALL none FROM 'nowhere'",
        "RESET autoinstall_known_extensions",
    ]:
        with pytest.raises(RefusedError):
            library.sql(query)


def test_ones_own_files_are_read_and_new_ones_written(library, tmp_path):
    assert library.sql("SELECT copy AS export FROM 'mine.csv' JOIN photos USING (path)") == (["export"], [(7,)])
    assert library.sql("SET TimeZone = 'UTC'; CREATE TEMP TABLE t AS FROM 'mine.csv'; SELECT ? FROM t;", [3]).rows == [
        (3,)
    ]
    assert library.sql("PIVOT 'mine.csv' ON path USING max(copy)") == (["a.jpg"], [(7,)])
    assert library.sql("COPY (SELECT 'é' AS e, path FROM photos ORDER BY 2) TO 'it''s.csv' (HEADER)").rows == [(2,)]
    assert (tmp_path / "it's.csv").read_text("utf-8") == "e,path\né,a.jpg\né,b.jpg\n"


def test_an_example_is_run_by_its_name(library):
    assert library.sql_example("largest-objects").rows == [(1, None, 2, "a.jpg")]
    with pytest.raises(InputError, match="largest_objects: The twenty objects"):
        library.sql_example("../schema")
