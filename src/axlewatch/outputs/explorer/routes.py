"""What the page asks its server for."""

import json
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from importlib.resources import files
from itertools import combinations
from pathlib import PurePath
from typing import Any

from loky import ProcessPoolExecutor
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, PlainTextResponse, Response
from starlette.routing import Route

from axlewatch.can.baseline import Baseline
from axlewatch.can.frames import Frames
from axlewatch.core.errors import InputError, require_extra
from axlewatch.outputs.explorer.scene import ATTACKS, Scene
from axlewatch.outputs.explorer.subject import Subject
from axlewatch.outputs.web.pages import templates

_TYPES = {".js": "text/javascript", ".json": "application/json"}


def _fleet(model: Baseline, drive: Frames) -> dict[str, Any]:
    try:
        require_extra("train", "torch", "sklearn", "hdbscan")
        from axlewatch.outputs.explorer.playground import fleet_figures

        return fleet_figures(model, drive)
    except InputError as error:
        return {"error": str(error)}


@contextmanager
def explorer_routes(subject: Subject) -> Iterator[list[Route]]:
    """The fleet trains in a process of its own, so that the first parts answer at once meanwhile."""
    pool = ProcessPoolExecutor(1, env={"OMP_NUM_THREADS": "1"})
    try:
        yield _routes(subject, pool.submit(_fleet, subject.model, subject.drive))
    finally:
        pool.shutdown(kill_workers=True)


def _routes(subject: Subject, fleet: Future[dict[str, Any]]) -> list[Route]:
    choices = [chosen for count in range(len(ATTACKS) + 1) for chosen in combinations(ATTACKS, count)]
    scenes = {",".join(chosen): Scene(subject, chosen) for chosen in choices}
    overviews = {name: json.dumps(scene.overview()) for name, scene in scenes.items()}
    scenes[""].insight.of_window(0)  # loads its runtime now, and not at the first click
    page = templates().get_template("explore.html").render(subject=subject)
    assets = {each.name: each.read_bytes() for each in (files(__package__) / "page").iterdir()}

    def of_scene(request: Request) -> Response:
        name, window = request.query_params.get("attacks", ""), request.query_params.get("window")
        if name not in scenes or not (window is None or (window.isascii() and window.isdecimal() and len(window) < 9)):
            return PlainTextResponse("There is no such scene or window.", 404)
        if window is None:
            return Response(overviews[name], media_type=_TYPES[".json"])
        return JSONResponse(scenes[name].insight.of_window(int(window)))

    def asset(request: Request) -> Response:
        if (name := request.path_params["name"]) not in assets:
            return PlainTextResponse("There is no such file.", 404)
        return Response(assets[name], media_type=_TYPES[PurePath(name).suffix])

    return [
        Route("/", lambda request: HTMLResponse(page)),
        Route("/scene", of_scene),
        Route("/fleet", lambda request: JSONResponse(fleet.result() if fleet.done() else {"waiting": True})),
        Route("/{name}", asset),
    ]
