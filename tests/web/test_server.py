"""What the server gives and refuses. Every request goes to the server that the test started."""

import http.client
import io
import json
import signal
import subprocess
from urllib.parse import urlsplit

import psutil
import pytest
from PIL import Image

from benchmarks.harness import LHMST
from lhmst_platform import Project
from lhmst_platform.errors import InputError
from lhmst_platform.web import application
from lhmst_platform.web.server import serving


def ask(address, path, body=None, **headers):
    connection = http.client.HTTPConnection(urlsplit(address).netloc, timeout=60)
    headers = {name.replace("_", "-"): value for name, value in headers.items()}
    content = json.dumps(body) if isinstance(body, dict) else body
    connection.request("GET" if body is None else "POST", path, content, headers)
    response = connection.getresponse()
    response.content = response.read()
    connection.close()
    return response


def id_of(project, path):
    return project.sql("SELECT image_id FROM files WHERE path = ?", [path]).rows[0][0]


@pytest.fixture
def address(project):
    with serving(project, 0) as address:
        yield address


def test_other_origins_and_hosts_are_refused(address, project):
    naming = {"steps": [{"action": "name", "images": [id_of(project, "a0.jpg")], "name": "Tower"}]}
    port = urlsplit(address).port
    for status, headers in [
        (400, {"Host": f"rebound.example:{port}"}),
        (400, {"Host": f"localhost.example:{port}", "Origin": f"http://localhost.example:{port}"}),
        (403, {"Origin": "https://other.example"}),
        (403, {"Origin": f"http://127.0.0.1:{port + 1}"}),
        (403, {"Origin": "null"}),
        (403, {"Sec_Fetch_Site": "cross-site", "Sec_Fetch_Dest": "script"}),
        (403, {"Sec_Fetch_Site": "same-site", "Sec_Fetch_Dest": "iframe"}),
    ]:
        answers = [ask(address, "/api/correct", naming, **headers), ask(address, "/api/state", **headers)]
        assert [answer.status for answer in (*answers, ask(address, "/", **headers))] == [status] * 3, headers
    assert project.corrections() == []

    assert ask(address, "/", Sec_Fetch_Site="cross-site", Sec_Fetch_Dest="document").status == 200
    forwarded = {"Host": "localhost:8000", "Origin": "http://localhost:8000", "Sec_Fetch_Site": "same-origin"}
    assert ask(address, "/api/correct", naming, **forwarded).status == 200
    assert [listed.name for listed in project.corrections()] == ["Tower"]


def test_only_the_collections_photos_and_the_gallery_are_served(address, project, home):
    a0, a1, a2, a3 = (id_of(project, f"a{view}.jpg") for view in range(4))
    photo = ask(address, f"/original/{a0}")
    assert (photo.content, photo.headers["Content-Type"]) == ((home / "photos/a0.jpg").read_bytes(), "image/jpeg")
    assert ask(address, f"/thumbnails/{a0[:2]}/{a0}.jpg").status == 200

    (project.directory / "gallery/data/link.js").symlink_to(project.directory / "lhmst.toml")
    for path in (
        *("/lhmst.toml", "/data/../../lhmst.toml", "/data/%2e%2e/%2e%2e/lhmst.toml", "/data/link.js"),
        *("/original/a0.jpg", "/original/..%2Flater%2Fa4.jpg", "/picture/0000000000000000"),
    ):
        assert ask(address, path).status == 404, path

    # The files change behind the results' back.
    (home / "photos/a1.jpg").write_text("<script>a page</script>")
    assert ask(address, f"/original/{a1}").status == 400
    (home / "photos/a2.jpg").unlink()
    assert ask(address, f"/original/{a2}").status == 404
    Image.new("RGB", (3000, 2100)).save(home / "photos/a3.jpg", "TIFF")
    converted = Image.open(io.BytesIO(ask(address, f"/original/{a3}").content))
    assert (converted.format, converted.size) == ("JPEG", (3000, 2100))


def test_an_upload_is_limited_whether_or_not_it_tells_its_length(project, home, monkeypatch):
    photo = (home / "later/a4.jpg").read_bytes()
    monkeypatch.setattr(application, "UPLOAD_LIMIT", len(photo))
    with serving(project, 0) as address:
        assert json.loads(ask(address, "/api/find", photo).content)["object"] == 1
        assert ask(address, "/api/find", b"", Content_Length=str(len(photo) + 1)).status == 413
        assert ask(address, "/api/find", iter([photo, b"."])).status == 413


def test_a_bad_request_gets_its_cause_and_changes_nothing(address, project):
    detaching = {"action": "detach", "images": [id_of(project, "a0.jpg")]}
    for path, body, cause in [
        ("/api/correct", b"{", "Invalid JSON"),
        ("/api/correct", {"steps": [detaching, {"action": "pin", "images": ["gone.jpg"]}]}, "gone.jpg"),
        ("/api/correct", {"steps": [{"action": "separate", "images": ["a0.jpg"]}]}, "does not take 1"),
        ("/api/undo", {"corrections": ["12345678"]}, "No correction has the id"),
        ("/api/find?box=1,2", b"", "LEFT,TOP,RIGHT,BOTTOM"),
    ]:
        answer = ask(address, path, body)
        assert (answer.status, cause in answer.content.decode()) == (400, True), answer.content
    assert project.corrections() == []


def test_a_taken_port_and_a_missing_project_are_named_and_an_empty_project_is_served(tmp_path):
    project = Project(tmp_path / "project")
    with pytest.raises(InputError, match="no project"), serving(project, 0):
        pass
    project.create()
    with serving(project, 0) as address:
        assert json.loads(ask(address, "/api/state").content)["latest"] is None
        assert ask(address, "/data/any.js").status == 404
        with pytest.raises(InputError, match="cannot be used"), serving(project, urlsplit(address).port):
            pass


@pytest.mark.slow
def test_the_command_listens_on_the_loopback_alone_and_ends_on_an_interrupt(project):
    command = [LHMST, "serve", "--port", "0", "--project", project.directory]
    with psutil.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as server:
        try:
            address = server.stdout.readline().split()[1]
            assert ask(address, "/").status == 200
            assert {connection.laddr.ip for connection in server.net_connections()} == {"127.0.0.1"}
            server.send_signal(signal.SIGINT)
            assert (server.wait(60), server.stderr.read()) == (0, "")
        finally:
            if server.poll() is None:
                server.kill()
