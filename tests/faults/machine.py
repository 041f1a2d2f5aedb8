"""Ways for a machine to fail, which work for root too."""

import contextlib
import errno
import functools
import http.server
import multiprocessing
import os
import sys
import threading
from pathlib import Path

_watchers = []


def contents(folder):
    """Hidden files too."""
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@contextlib.contextmanager
def full_disk(room):
    """No file grows past so many bytes."""
    import resource

    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


@functools.cache
def _listen():
    def hook(event, arguments):
        if not _watchers or event not in ("open", "os.rename", "os.remove", "os.mkdir", "os.utime"):
            return
        if isinstance(arguments[0], str | Path) and (event != "open" or arguments[2] & (os.O_WRONLY | os.O_RDWR)):
            folder, call = _watchers[-1]
            if (path := Path(arguments[0]).absolute()).is_relative_to(folder):
                call(event.removeprefix("os."), path)

    sys.addaudithook(hook)


@contextlib.contextmanager
def before_changes(folder, call):
    """Have `call(operation, path)` come before each change that Python makes in a folder."""
    _listen()
    _watchers.append((folder, call))
    try:
        yield
    finally:
        _watchers.pop()


def read_only(folder):
    def refuse(operation, path):
        raise OSError(errno.EROFS, os.strerror(errno.EROFS), str(path))

    return before_changes(folder, refuse)


def _in_environment(variables, function, arguments):
    os.environ.update(variables)
    function(*arguments)


def start(function, *arguments):
    """A process with this one's environment. It is forked from one that has imported jfsl, but has not started JAX."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["jfsl.api.train", "pytest"])
    process = context.Process(target=_in_environment, args=(dict(os.environ), function, arguments), daemon=True)
    process.start()
    return process


def status(process):
    process.join()
    return process.exitcode


class _Handler(http.server.BaseHTTPRequestHandler):
    def do_HEAD(self):
        body, headers = self.server.pages.get(self.path.partition("?")[0], (None, {}))
        self.send_response(404 if body is None else 200)
        for name, value in (headers | {"Content-Length": str(len(body or b""))}).items():
            self.send_header(name, value)
        self.end_headers()
        return body or b""

    def do_GET(self):
        body = self.do_HEAD()
        self.server.asked.append(self.path)
        with contextlib.suppress(ConnectionError):
            self.wfile.write(body[: len(body) // 2])
            if self.server.halfway(self.path):
                self.wfile.write(body[len(body) // 2 :])

    def log_message(self, *arguments):
        pass


class Server(http.server.ThreadingHTTPServer):
    """Serves `pages`, a body and headers for each path, on loopback. A download goes on if `halfway(path)` is true."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.address, self.pages, self.asked = f"http://127.0.0.1:{self.server_port}", {}, []
        self.halfway = lambda path: True
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *error):
        self.shutdown()
        super().__exit__(*error)
