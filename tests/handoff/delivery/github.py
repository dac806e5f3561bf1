"""GitHub's REST API for pull requests, as its documentation has it, with git's own HTTP server."""

import base64
import json
import os
import re
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

TOKENS = {"bot": "token-of-the-bot", "person": "token-of-a-person"}
TOKENS["github-actions[bot]"] = "token-of-an-installation"
REPOSITORY = "person/shop"


class GitHub(ThreadingHTTPServer):
    def __init__(self, folder):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url, self.folder = f"http://127.0.0.1:{self.server_port}", folder
        self.pulls, self.comments, self.seen = [], [], []
        self.mishaps = []
        """(method, status, headers, whether the request takes effect), each used once."""
        self.bare = folder / f"{REPOSITORY}.git"
        self.bare.mkdir(parents=True)
        self.git("init", "--quiet", "--bare", "--initial-branch=main")
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def git(self, *args):
        identity = ("-c", "user.name=Site", "-c", "user.email=site@example.invalid")
        return subprocess.check_output(["git", *identity, *args], cwd=self.bare, text=True).strip()

    def api(self, method, path, query, data, login):
        if path == "/user" and login and login.endswith("[bot]"):
            return 403, {"message": "Resource not accessible by integration"}
        if path == "/user":
            return (200, {"login": login}) if login else (401, {"message": "Bad credentials"})
        found = re.fullmatch(rf"/repos/{REPOSITORY}(?:/(pulls|issues)(?:/(\d+)(/\w+)?)?)?", path)
        if not found or not login or int(found[2] or 0) > len(self.pulls):
            return 404, {"message": "Not Found"}
        pull = self.pulls[int(found[2]) - 1] if found[2] else None
        match method, found[1], pull, found[3]:
            case "GET", None, None, None:
                return 200, {"full_name": REPOSITORY}
            case "GET", "pulls", None, None:
                return self.listed(query)
            case "POST", "pulls", None, None:
                return self.opened(data, login)
            case "GET", "pulls", _, None:
                return 200, pull | {"merged": bool(pull["merged_at"])}
            case "PATCH", "pulls", _, None:
                pull.update(data)
                return 200, pull
            case "PUT", "pulls", _, "/merge":
                tree = f"{pull['head']['ref']}^{{tree}}"
                commit = self.git("commit-tree", "-p", "main", "-m", pull["title"], tree)
                self.git("update-ref", "refs/heads/main", commit)
                pull.update(
                    state="closed", merged_at="2026-01-01T00:00:00Z", merge_commit_sha=commit
                )
                return 200, {"merged": True, "sha": commit}
            case "POST", "issues", _, "/comments":
                self.comments.append(data)
                return 201, data
            case "GET", "issues", _, "/comments":
                return 200, self.comments
        return 404, {"message": "Not Found"}

    def listed(self, query):
        wanted = [p for p in self.pulls[::-1] if query.get("state", "open") in ("all", p["state"])]
        if head := query.get("head"):
            wanted = [p for p in wanted if head == f"person:{p['head']['ref']}"]
        page, size = int(query.get("page", 1)), min(int(query.get("per_page", 30)), 100)
        link = {"Link": f'<{self.url}/api/v3/repositories/1/pulls?page={page + 1}>; rel="next"'}
        return 200, wanted[(page - 1) * size : page * size], link if wanted[page * size :] else {}

    def opened(self, data, login):
        if any(p["state"] == "open" and p["head"]["ref"] == data["head"] for p in self.pulls):
            return 422, {"message": "Validation Failed"}
        number = len(self.pulls) + 1
        pull = {
            "number": number,
            "html_url": f"{self.url}/{REPOSITORY}/pull/{number}",
            "state": "open",
            "title": data["title"],
            "body": data.get("body"),
            "head": {"ref": data["head"]},
            "user": {"login": login},
            "merged_at": None,
            "merge_commit_sha": "0" * 40,  # before a merge, that of a trial merge
        }
        self.pulls.append(pull)
        return 201, pull


class Handler(BaseHTTPRequestHandler):
    def serve(self):
        url, site = urlsplit(self.path), self.server
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        scheme, _, token = self.headers.get("authorization", "").partition(" ")
        if scheme == "Basic":
            token = base64.b64decode(token).decode().partition(":")[2]
        login = next((name for name, known in TOKENS.items() if known == token), None)
        site.seen.append((self.command, url.path))
        if not url.path.startswith("/api/v3/"):
            return self.git(url, body, login)
        mishap = next((each for each in site.mishaps if each[0] == self.command), None)
        if not mishap or mishap[3]:
            path, query = url.path.removeprefix("/api/v3"), dict(parse_qsl(url.query))
            status, data, *more = site.api(
                self.command, path, query, json.loads(body or "{}"), login
            )
        if mishap:
            site.mishaps.remove(mishap)
            status, data, more = mishap[1], {"message": "Not now"}, [mishap[2]]
        return self.answer(status, dict(*more), json.dumps(data).encode())

    def git(self, url, body, login):
        if not login:
            return self.answer(401, {"WWW-Authenticate": "Basic"}, b"")
        env = os.environ | {
            "GIT_PROJECT_ROOT": str(self.server.folder),
            "GIT_HTTP_EXPORT_ALL": "1",
            "REMOTE_USER": login,
            "REQUEST_METHOD": self.command,
            "PATH_INFO": url.path,
            "QUERY_STRING": url.query,
            "CONTENT_TYPE": self.headers.get("content-type", ""),
            "HTTP_CONTENT_ENCODING": self.headers.get("content-encoding", ""),
        }
        output = subprocess.check_output(["git", "http-backend"], input=body, env=env)
        head, _, content = output.partition(b"\r\n\r\n")
        return self.answer(200, dict(x.split(": ", 1) for x in head.decode().splitlines()), content)

    def answer(self, status, headers, body):
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(body)}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass

    do_GET = do_POST = do_PATCH = do_PUT = serve
