"""Tracking servers that are absent, broken or badly certified. See also `test_servers.py`."""

import datetime
import ipaddress
import ssl
from http.server import BaseHTTPRequestHandler

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from ratinglab import RatinglabError
from ratinglab.tracking.runs import run_if_writable
from ratinglab.tracking.store import open_store
from tests.processes import free_port
from tests.servers import http_server


def answering(read, write=None):
    """A handler with one status for searches, and one for all else."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            status = read if "search" in self.path else write
            self.send_response(status)
            self.end_headers()
            self.wfile.write(b"{}" if status == 200 else b"No.")

    return Handler


def lapsed_certificate(path):
    key, name = ec.generate_private_key(ec.SECP256R1()), x509.Name.from_rfc4514_string("CN=test")
    address = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))])
    valid = datetime.datetime(2001, 1, 1), datetime.datetime(2002, 1, 1)
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, *valid)
    certificate = builder.add_extension(address, False).sign(key, hashes.SHA256())
    pem, plain = serialization.Encoding.PEM, serialization.NoEncryption()
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, plain)
    path.write_bytes(private + certificate.public_bytes(pem))
    return path


@pytest.fixture(autouse=True)
def no_pauses(monkeypatch):
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_BACKOFF_FACTOR", "0")
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_BACKOFF_JITTER", "0")


def test_an_unreachable_server_is_named_without_its_password(monkeypatch):
    port = free_port()
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://me:secret@127.0.0.1:{port}")
    with pytest.raises(
        RatinglabError, match=f"at http://127.0.0.1:{port} failed: it cannot be rea"
    ):
        open_store()


@pytest.mark.parametrize("status", [500, 503, 401])
def test_an_error_status_is_named(monkeypatch, status):
    with http_server(answering(status)) as port:
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://127.0.0.1:{port}")
        with pytest.raises(RatinglabError, match=f"failed: it answered HTTP {status}$"):
            open_store()


def test_a_bad_certificate_is_named(monkeypatch, tmp_path):
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(lapsed_certificate(tmp_path / "server.pem"))
    with http_server(answering(200), tls) as port:
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"https://127.0.0.1:{port}")
        with pytest.raises(RatinglabError, match=r"certificate is not accepted \(self.signed"):
            open_store()
        monkeypatch.setenv("MLFLOW_TRACKING_SERVER_CERT_PATH", str(tmp_path / "server.pem"))
        with pytest.raises(RatinglabError, match=r"not accepted \(certificate has expired\)"):
            open_store()


def test_a_server_that_only_lets_us_read_records_no_run(monkeypatch):
    with http_server(answering(200, write=403)) as port:
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://127.0.0.1:{port}")
        with run_if_writable() as run:
            assert run is None
