"""Downloads, from a server on loopback."""

import hashlib
import io
import socket
import subprocess
import sys
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from ratinglab.errors import RatinglabError
from ratinglab.io import download
from ratinglab.io.sources import load_ratings

_buffer = io.BytesIO()
with zipfile.ZipFile(_buffer, "w") as _archive:
    _archive.writestr("ml-10M100K/ratings.dat", "1::1::5::978300760\n1::2::3.5::978300761\n")
    _archive.writestr("ml-10M100K/movies.dat", "1::Up (2009)::Drama\n2::Heat (1995)::Crime\n")
    _archive.writestr("ml-10M100K/README", "x" * 100_000)
ARCHIVE = _buffer.getvalue()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.paths.append(self.path)
        status, body, length = self.server.answer
        self.send_response(status)
        self.send_header("Content-Length", str(length or len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture
def server(tmp_path, monkeypatch):
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.paths, server.answer = [], (200, ARCHIVE, None)
        monkeypatch.setenv("RATINGLAB_MIRROR", f"http://127.0.0.1:{server.server_port}/")
        monkeypatch.setenv("RATINGLAB_CACHE", str(tmp_path))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setitem(download.MD5, "ml-10m", hashlib.md5(ARCHIVE).hexdigest())
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize("name", ["ml-10m", "ml-latest-small"])
def test_downloads_once(server, capsys, name):
    for _ in range(2):
        ratings = load_ratings(name)
        assert (ratings.name, ratings.facts.title[1]) == (name, "Heat (1995)")
    assert server.paths == [f"/{name}.zip"]
    assert "100%" in capsys.readouterr().err


def test_a_damaged_copy_is_replaced(server, tmp_path):
    (tmp_path / "ml-10m.zip").write_bytes(ARCHIVE[:99])
    assert len(load_ratings("ml-10m")) == 2


@pytest.mark.parametrize(
    ("name", "answer", "cause"),
    [
        ("ml-10m", (404, b"", None), "answered 404"),
        ("ml-10m", (200, ARCHIVE.replace(b"3.5", b"4.5"), None), "checksum is wrong"),
        ("ml-latest-small", (200, ARCHIVE[:70_000], len(ARCHIVE)), "broke off"),
        ("ml-latest-small", (200, b"<html>Please log in", None), "no sound zip"),
        ("ml-latest-small", (200, ARCHIVE.replace(b"3.5", b"4.5"), None), "no sound zip"),
    ],
    ids=["absent", "changed", "cut off", "web page", "damaged"],
)
def test_a_broken_download_leaves_nothing(server, tmp_path, name, answer, cause):
    server.answer = answer
    with pytest.raises(RatinglabError, match=cause):
        load_ratings(name)
    assert not list(tmp_path.iterdir())
    server.answer = (200, ARCHIVE, None)
    assert len(load_ratings(name)) == 2


@pytest.mark.parametrize("listening", [False, True])
def test_no_answer_says_what_to_fetch(server, monkeypatch, listening):
    monkeypatch.setattr(download, "_TIMEOUT", 0.2)
    with socket.socket() as port:
        port.bind(("127.0.0.1", 0))
        if listening:
            port.listen()
        monkeypatch.setenv("RATINGLAB_MIRROR", f"http://127.0.0.1:{port.getsockname()[1]}")
        cause = "it stopped answering" if listening else "it cannot be reached"
        advice = r"Fetch http\S+/ml-1m.zip .* data=PATH/ml-1m.zip"
        with pytest.raises(RatinglabError, match=f"{cause}. {advice}"):
            load_ratings("ml-1m")


def test_a_full_disk_leaves_nothing(server, tmp_path):
    pytest.importorskip("resource")
    code = (
        "import resource; from ratinglab.io.download import fetch;"
        "resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000)); fetch('ml-latest-small')"
    )
    done = subprocess.run([sys.executable, "-B", "-c", code], capture_output=True, text=True)
    assert "RatinglabError: cannot store ml-latest-small.zip" in done.stderr
    assert "RATINGLAB_CACHE" in done.stderr and not list(tmp_path.iterdir())
