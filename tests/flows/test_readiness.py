"""We ask whether Prefect's server is up just as Prefect's own client would."""

import shutil
import ssl
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from flows.engine.server import Server
from ouroboros.errors import CannotRun


class Gateway(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200 if self.headers["x-team"] == "shop" else 401)
        self.end_headers()


@pytest.mark.skipif(not shutil.which("openssl"), reason="openssl is not installed")
def test_a_private_certificate_and_custom_headers_are_heeded(tmp_path, monkeypatch):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    request = "req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN=test"
    more = ("-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", certificate)
    subprocess.run(["openssl", *request.split(), *more], check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), Gateway) as gateway:
        gateway.socket = context.wrap_socket(gateway.socket, server_side=True)
        threading.Thread(target=gateway.serve_forever, args=(0.01,), daemon=True).start()
        server = Server(f"https://127.0.0.1:{gateway.server_port}/api")
        with pytest.raises(CannotRun, match="No Prefect server answers"):
            server.wait_until_ready()
        monkeypatch.setenv("PREFECT_API_SSL_CERT_FILE", str(certificate))
        with pytest.raises(CannotRun, match="does not let us in"):
            server.wait_until_ready()
        monkeypatch.setenv("PREFECT_CLIENT_CUSTOM_HEADERS", '{"X-Team": "shop"}')
        server.wait_until_ready()
        monkeypatch.delenv("PREFECT_API_SSL_CERT_FILE")
        monkeypatch.setenv("PREFECT_API_TLS_INSECURE_SKIP_VERIFY", "True")
        server.wait_until_ready()
        gateway.shutdown()
