"""A small web service that quotes prices: python app.py PORT."""

import json
import sys
import time
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

import pricing


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    wbufsize = -1

    def do_GET(self):
        url = urlsplit(self.path)
        if url.path == "/health":
            self.answer(200, {"ok": True})
        elif url.path == "/quote":
            self.quote(dict(parse_qsl(url.query)))
        else:
            self.answer(404, {"error": "no such page"})

    def quote(self, query):
        try:
            quote = pricing.quote(int(query.get("items", 1)), "member" in query)
        except ValueError as error:
            self.answer(400, {"error": str(error)})
        except Exception as error:
            self.answer(500, {"error": repr(error)})
        else:
            self.answer(200, {"id": str(uuid.uuid4()), "at": time.time(), **quote})

    def answer(self, status, data):
        body = json.dumps(data).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.send_header("X-Request-Id", uuid.uuid4().hex)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


if __name__ == "__main__":
    ThreadingHTTPServer.request_queue_size = 128
    ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()
