"""As much of S3 as a sync uses, on 127.0.0.1. Unlike SeaweedFS, it keeps keys exactly as they are given."""

import threading
import zlib
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote

import pytest

CREDENTIALS = {"AWS_ACCESS_KEY_ID": "dummy", "AWS_SECRET_ACCESS_KEY": "dummy", "AWS_EC2_METADATA_DISABLED": "true"}


class Objects(dict):
    answers_left = float("inf")  # after which every request is refused


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        objects, (path, _, query) = self.server.objects, self.path.partition("?")
        key = unquote(path).removeprefix("/bucket").removeprefix("/")
        objects.answers_left -= 1
        if objects.answers_left < 0 or (key and key not in objects):
            self.send_error(403 if objects.answers_left < 0 else 404)
            return
        body = objects[key] if key else listing(objects, dict(parse_qsl(query)))
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body if self.command == "GET" else b"")

    do_HEAD = do_GET

    def log_message(self, *arguments):
        pass


def listing(objects, query):
    prefix, rows = query.get("prefix", ""), set()
    for key in (key for key in objects if key.startswith(prefix)):
        folder, slash, _ = key.removeprefix(prefix).partition("/")
        if slash and "delimiter" in query:
            rows.add(f"<CommonPrefixes><Prefix>{prefix}{folder}/</Prefix></CommonPrefixes>")
        else:
            facts = f"<Size>{len(objects[key])}</Size><ETag>{zlib.crc32(objects[key])}</ETag>"
            rows.add(f"<Contents><Key>{key}</Key>{facts}<LastModified>2020-01-01T00:00:00Z</LastModified></Contents>")
    return f"<ListBucketResult>{''.join(sorted(rows))}</ListBucketResult>".encode()


def point_clients_at(port, monkeypatch):
    endpoint = {"AWS_ENDPOINT_URL": f"http://127.0.0.1:{port}", "NO_PROXY": "127.0.0.1", "AWS_MAX_ATTEMPTS": "1"}
    for name, value in (CREDENTIALS | endpoint).items():
        monkeypatch.setenv(name, value)
    pytest.importorskip("s3fs").S3FileSystem.clear_instance_cache()


@contextmanager
def serving_bucket(monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        point_clients_at(server.server_port, monkeypatch)
        server.objects = Objects()
        threading.Thread(target=server.serve_forever).start()
        try:
            yield server.objects
        finally:
            server.shutdown()
