"""Photo roots on a real S3 server: SeaweedFS, started here on 127.0.0.1, behind a relay that can refuse requests."""

import hashlib
import http.client
import os
import shutil
import socket
import subprocess
import threading
import time
import uuid
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from lhmst_platform import Project
from lhmst_platform.collection.isolated_decoding import decode
from lhmst_platform.collection.known_roots import photo_roots
from lhmst_platform.collection.stage import pending_changes, record_batch
from lhmst_platform.demo.scenes import write_collection
from lhmst_platform.errors import InputError, RefusedError
from lhmst_platform.storage.ids import id_from_digest
from lhmst_platform.storage.tables import FILES
from lhmst_platform.vision.decoder_protocol import UnavailableError
from tests.mock_s3 import CREDENTIALS, point_clients_at

s3fs = pytest.importorskip("s3fs")
pytestmark = [pytest.mark.slow, pytest.mark.skipif(not shutil.which("weed"), reason="SeaweedFS is not on PATH")]

JPEG = b"\xff\xd8\xff"


def free_ports(count):
    with ExitStack() as stack:
        return [stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]


@pytest.fixture(scope="module")
def seaweed_port(tmp_path_factory):
    directory = tmp_path_factory.mktemp("seaweed")
    names = [f"{server}.port{kind}" for server in ("s3", "master", "volume", "filer") for kind in ("", ".grpc")]
    ports = dict(zip(names, free_ports(len(names)), strict=True))
    options = ports | {"ip": "127.0.0.1", "ip.bind": "127.0.0.1", "master.telemetry": "false", "s3.port.iceberg": 0}
    options |= {"dir": ".", "filer.localSocket": "filer.sock", "s3.localSocket": "s3.sock", "volume.minFreeSpace": 0}
    command = ["weed", "server", "-s3", *(f"-{name}={value}" for name, value in options.items())]
    with (directory / "log").open("w") as log:
        server = subprocess.Popen(command, cwd=directory, env=os.environ | CREDENTIALS, stdout=log, stderr=log)
    try:
        deadline = time.monotonic() + 120
        while not is_listening(ports["s3.port"]):
            assert server.poll() is None and time.monotonic() < deadline, (directory / "log").read_text()
            time.sleep(0.2)
        yield ports["s3.port"]
    finally:
        server.kill()
        server.wait()


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class Relay(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        if self.server.refused and self.server.refused in self.path:
            self.send_error(403)
            return
        upstream = http.client.HTTPConnection("127.0.0.1", self.server.seaweed_port)
        upstream.request(self.command, self.path, headers=dict(self.headers))
        response = upstream.getresponse()
        self.send_response_only(response.status)
        for name, value in response.getheaders():
            if name != "Transfer-Encoding":
                self.send_header(name, value)
        self.end_headers()
        self.wfile.write(response.read())
        upstream.close()

    do_HEAD = do_GET

    def log_message(self, *arguments):
        pass


@pytest.fixture
def relay(seaweed_port, monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Relay) as server:
        server.seaweed_port, server.requests, server.refused = seaweed_port, [], None
        threading.Thread(target=server.serve_forever).start()
        point_clients_at(server.server_port, monkeypatch)
        yield server
        server.shutdown()


@pytest.fixture
def uploader(seaweed_port, relay):
    system = s3fs.S3FileSystem(endpoint_url=f"http://127.0.0.1:{seaweed_port}", use_listings_cache=False)
    if not system.exists("photos"):
        system.mkdir("photos")
    return system


@pytest.fixture
def root(uploader):
    return f"s3://photos/{uuid.uuid4().hex}"


def image_ids(run):
    return {row["path"]: row["image_id"] for row in run.store.read(FILES).to_pylist()}


def test_changes_in_a_bucket_become_batches(make_run, uploader, root):
    files = {name: JPEG + name.encode() for name in ("a b+c%20#.jpg", "deep/er/東京.jpg", "[*].jpg", "gone.jpg")}
    for name, content in (files | {".hidden/a.jpg": JPEG, "._a.jpg": JPEG}).items():
        uploader.pipe_file(f"{root}/{name}", content)
    uploader.call_s3("put_object", Bucket="photos", Key=root.removeprefix("s3://photos/") + "/marked/")
    run = make_run()
    assert record_batch(run, root + "/").added == 4 and photo_roots(run.store) == [root]
    assert image_ids(run) == {name: id_from_digest(hashlib.sha256(data).digest()) for name, data in files.items()}

    uploader.pipe_file(f"{root}/deep/er/東京.jpg", files["deep/er/東京.jpg"].upper())
    uploader.rm_file(f"{root}/gone.jpg")
    run = make_run()
    assert pending_changes(run.directory, run.settings, root).changes == 2
    assert record_batch(run, root)[2:] == (0, 1, 0, 1) and run.counters["files_read"] == 1
    assert record_batch(run, root) is None


def test_a_listing_of_several_pages_is_whole_or_refused(make_run, uploader, relay, root):
    uploader.pipe({f"{root}/{number:04}.jpg": b"" for number in range(1050)})
    run = make_run()
    assert record_batch(run, root).added == 1050
    assert any("continuation-token" in request for request in relay.requests)
    relay.refused = "continuation-token"
    with pytest.raises(RefusedError, match="cannot be listed"):
        record_batch(run, root, allow_mass_removal=True)
    assert len(image_ids(run)) == 1050


def test_a_failed_listing_is_never_a_deletion(make_run, uploader, relay, root, monkeypatch):
    uploader.pipe({f"{root}/{name}": JPEG + name.encode() for name in ("a.jpg", "locked/b.jpg")})
    run = make_run()
    record_batch(run, root)
    relay.refused = "locked"
    uploader.pipe_file(f"{root}/c.jpg", JPEG)
    assert record_batch(run, root)[2:] == (1, 0, 0, 0) and "locked cannot be listed" in run.notices[0]

    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{deaf.getsockname()[1]}")
        s3fs.S3FileSystem.clear_instance_cache()
        with pytest.raises(RefusedError, match="cannot be listed"):
            record_batch(run, root, allow_mass_removal=True)
    assert list(image_ids(run)) == ["a.jpg", "c.jpg", "locked/b.jpg"]


def test_a_missing_prefix_is_a_typo_or_a_mass_removal(make_run, uploader, root):
    uploader.pipe_file(f"{root}/a.jpg", JPEG)
    run = make_run()
    record_batch(run, root)
    for wrong in (f"{root}-typo", f"{root}/a.jpg", "s3://no-such-bucket"):
        with pytest.raises(InputError, match="no folder"):
            record_batch(run, wrong)
    uploader.rm_file(f"{root}/a.jpg")
    with pytest.raises(RefusedError, match="--allow-mass-removal"):
        record_batch(run, root)


def test_a_photo_decodes_as_it_does_from_a_folder(uploader, relay, root, tmp_path):
    (path,) = write_collection(tmp_path, scenes=1, views=1, size=(320, 240))
    uploader.put_file(str(path), f"{root}/{path.name}")
    arguments = (path.name.encode(), None, 1024, 1000)
    assert (decode(root, *arguments).pixels == decode(str(tmp_path), *arguments).pixels).all()
    relay.refused = path.name
    with pytest.raises(UnavailableError, match="cannot be read"):
        decode(root, *arguments)


def test_a_bucket_gives_the_same_results_as_a_folder(uploader, root, tmp_path):
    for path in write_collection(tmp_path / "photos", scenes=2, views=3, size=(480, 360)):
        uploader.put_file(str(path), f"{root}/{path.name}")
    local, remote = Project(tmp_path / "local"), Project(tmp_path / "remote")
    local.sync(tmp_path / "photos")
    assert remote.sync(root).contents.objects == 2
    for table in ("files", "images", "edges", "photo_objects"):
        query = f"SELECT COLUMNS(lambda name: name != 'root') FROM {table} ORDER BY ALL"
        assert remote.sql(query) == local.sql(query)
    assert remote.sync().batch is None
