import pytest

from lhmst_platform.errors import InputError
from lhmst_platform.evaluation.labels import match_files, read_labels

CLEAN = {"a.jpg": "café, old", "b.jpg": "", "c.jpg": "007"}


def read(tmp_path, content):
    (tmp_path / "labels.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_labels(tmp_path / "labels.csv")


@pytest.mark.parametrize(
    "content",
    [
        'file,label\na.jpg,"café, old"\nb.jpg,\nc.jpg,007\n',
        "\ufeffFile;LABEL\r\na.jpg;café, old\r\n\r\n;\r\nb.jpg;\r\nc.jpg;007",
        "sep=;\rfile;label;\ra.jpg;café, old;\rb.jpg\rc.jpg;007;;\r",
        "Our labels, 2024\n\nnote\t Label \tFile name\nx\tcafe\u0301, old\ta.jpg\n\t\tb.jpg\n\t007\u00a0\tc.jpg\n",
        '"path", "class"\n"a.jpg", "café, old"\n"b.jpg", ""\nc.jpg, 007\nc.jpg, 007\n',
    ],
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(tmp_path, content):
    assert read(tmp_path, content) == CLEAN


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "no header line"),
        ("a.jpg,tower\n", 'columns "file" and "label"'),
        ("file,label,label\n", 'more than one column is named "label"'),
        ("file,label\n\na.jpg,tower, old\n", "line 3 has more cells"),
        ('file,label\na.jpg,"tower\nb.jpg,gate\n', "quotes on line 2"),
        ("file,label\n,tower\n", "line 2 names no file"),
        ("file,label\na.jpg,NA\n", 'line 2 has the label "NA"'),
        ("file,label\na.jpg,tower\na.jpg,gate\n", 'line 3 labels a.jpg "gate".*"tower"'),
        ("file,label\na.jpg,café\n".encode("cp1252"), "not UTF-8"),
        ("file,label\n".encode("utf-16"), "not UTF-8"),
    ],
)
def test_an_ambiguous_file_is_refused_with_its_cause(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, content)


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(InputError, match=r"absent\.csv cannot be read"):
        read_labels(tmp_path / "absent.csv")


PATHS = ["a.jpg", "x/a.jpg", "x/b.jpg", "y/b.jpg", "y/z/cafe\u0301.jpg"]


@pytest.mark.parametrize(
    ("name", "path"),
    [
        ("a.jpg", "a.jpg"),
        ("./a.jpg", "a.jpg"),
        (r"x\a.jpg", "x/a.jpg"),
        (r"C:\Photos\x\a.jpg", "x/a.jpg"),
        ("/srv/photos/y/b.jpg", "y/b.jpg"),
        ("caf\u00e9.jpg", PATHS[-1]),
        ("z/caf\u00e9.jpg", PATHS[-1]),
    ],
)
def test_a_name_finds_its_file(name, path):
    assert match_files({name: "tower"}, PATHS) == ({path: "tower"}, {})


def test_names_that_fit_no_one_file_are_reported():
    labels = {"b.jpg": "1", "w/b.jpg": "2", "/": "3", "/old/a.jpg": "4", "a.jpg": "5"}
    assert match_files(labels, PATHS) == (
        {"a.jpg": "5"},
        {
            "b.jpg": "fits 2 files",
            "w/b.jpg": "matches no file",
            "/": "matches no file",
            "/old/a.jpg": "fits a.jpg, which another row labels differently",
        },
    )
