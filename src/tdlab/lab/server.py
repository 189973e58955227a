"""The lab's web server. It answers its own page on this machine, and nothing else."""

import json
import re
import secrets
import socket
import threading
from collections import OrderedDict
from importlib import resources
from typing import Any

from tdlab.errors import InputError, missing_extra
from tdlab.io.files import as_json
from tdlab.lab import lessons
from tdlab.lab.boards import LONGEST_MAP
from tdlab.lab.choices import BUILT_IN, Choice
from tdlab.lab.experiment import Experiment
from tdlab.lab.learner import MAP_FILE

try:
    import uvicorn
    from starlette.applications import Starlette
    from starlette.concurrency import run_in_threadpool
    from starlette.requests import Request
    from starlette.responses import Response
    from starlette.routing import Route
except ImportError:
    raise missing_extra("the lab", "lab") from None

LOOPBACK, USUAL_PORT = "127.0.0.1", 8642
OWN_HOST = re.compile(r"(127\.0\.0\.1|localhost)(:\d+)?")  # any port, so that an SSH tunnel works
LARGEST_REQUEST = 1 << 16  # bytes
MOST_TABS = 16
TYPES = {"html": "text/html", "css": "text/css", "js": "text/javascript", "svg": "image/svg+xml"}
HEADERS = {
    "Content-Security-Policy": "default-src 'self'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


class Lab:
    def __init__(self, grid: Any = None, own: dict[str, Choice] | None = None) -> None:
        """The page opens on this `grid`, and with the last of the user's `own` methods beside a built-in one."""
        self.choices = BUILT_IN | (own or {})
        files = resources.files("tdlab.lab").joinpath("page").iterdir()
        self.pages = {f.name: (f.read_bytes(), TYPES[kind]) for f in files if (kind := f.name.split(".")[-1]) in TYPES}
        setup = {
            "methods": {name: {"title": it.title, "settings": it.settings} for name, it in self.choices.items()},
            "lessons": lessons.lessons(),
            "grids": lessons.grids(),
            "first": lessons.first(grid, own or {}),
            "longestMap": LONGEST_MAP,
            "mapFile": MAP_FILE,
        }
        self.pages |= {"": self.pages["index.html"], "setup": (as_json(setup).encode(), "application/json")}
        self.tabs: OrderedDict[str, Experiment] = OrderedDict()  # the least recently used first
        self.tabs_lock = threading.Lock()
        self.app = Starlette(routes=[Route("/{name:path}", self.answer, methods=["GET", "POST"])])

    async def answer(self, request: Request) -> Response:
        host, name = request.headers.get("host", ""), request.path_params["name"]
        if not OWN_HOST.fullmatch(host) or request.headers.get("origin", f"http://{host}") != f"http://{host}":
            return _reply(403, error="the lab answers only its own page, on this machine")
        if request.method != "POST" and name in self.pages:
            return Response(self.pages[name][0], headers=HEADERS, media_type=self.pages[name][1])
        if request.method != "POST" or name not in ("open", "start", "advance", "episode"):
            return _reply(404, error="the lab has no such page")
        body = b""
        async for chunk in request.stream():
            if len(body := body + chunk) > LARGEST_REQUEST:
                return _reply(413, error=f"a request may have at most {LARGEST_REQUEST:,} bytes")
        try:
            return _reply(200, **await run_in_threadpool(getattr(self, name), **json.loads(body)))
        except InputError as error:
            return _reply(400, error=str(error))
        except TypeError, ValueError, LookupError, AttributeError, RecursionError:
            return _reply(400, error="this is not a request that the lab's page makes")

    def open(self, link: Any) -> dict[str, Any]:
        return lessons.opened(link, self.choices)

    def start(self, map: Any, learners: Any, seed: Any, replaces: str | None = None) -> dict[str, Any]:
        experiment, tab = Experiment(map, learners, seed, self.choices), secrets.token_urlsafe()
        with self.tabs_lock:
            self.tabs.pop(str(replaces), None)
            self.tabs[tab] = experiment
            if len(self.tabs) > MOST_TABS:
                self.tabs.popitem(last=False)
        return {"tab": tab} | experiment.opening()

    def advance(self, tab: str, steps: Any) -> dict[str, Any]:
        return self.experiment_in(tab).advance(steps)

    def episode(self, tab: str) -> dict[str, Any]:
        return self.experiment_in(tab).finish_episode()

    def experiment_in(self, tab: str) -> Experiment:
        with self.tabs_lock:
            if tab not in self.tabs:
                raise InputError("the lab no longer holds this run; press Step or Run to bring it back")
            self.tabs.move_to_end(tab)
            return self.tabs[tab]


def _reply(status: int, **report: Any) -> Response:
    return Response(as_json(report), status, HEADERS, "application/json")


def listen(port: int | None) -> socket.socket:
    """With no port given: the usual one, or any that is free."""
    try:
        return socket.create_server((LOOPBACK, USUAL_PORT if port is None else port))
    except OSError as error:
        if port is None:
            return listen(0)
        raise InputError(f"cannot listen on port {port}: {error.strerror}") from None


def server(lab: Lab) -> uvicorn.Server:
    return uvicorn.Server(uvicorn.Config(lab.app, log_level="warning", lifespan="off", ws="none"))
