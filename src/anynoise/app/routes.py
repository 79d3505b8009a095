"""The page, and all that it can ask of the server."""

import json
import mimetypes
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jinja2
from flask import Blueprint, Flask, Response, abort, render_template, request, send_file
from werkzeug.exceptions import HTTPException

from anynoise import viewing
from anynoise._version import __version__
from anynoise.app import disk, measuring, orders, previews, uploads
from anynoise.app import requests as asked
from anynoise.app.frames import frame
from anynoise.app.guard import HEADERS
from anynoise.app.requests import given, state
from anynoise.app.state import State
from anynoise.batch.options import Options
from anynoise.batch.planning import plan
from anynoise.errors import AnynoiseError, InputError
from anynoise.failures import one_line
from anynoise.viewing.advice import for_a_window
from anynoise.viewing.controls import WEIGHTS, controls

Json = dict[str, Any]

routes = Blueprint("routes", __name__)


def make_app(shared: State) -> Flask:
    mimetypes.add_type("text/javascript", ".js")  # Windows' registry may say otherwise.
    app = Flask("anynoise.app", root_path=str(Path(__file__).parent))
    app.jinja_loader = jinja2.FileSystemLoader([Path(app.root_path, "templates"), viewing.TEMPLATES])
    app.extensions["anynoise"] = shared
    app.register_blueprint(routes)
    app.register_blueprint(Blueprint("viewing", __name__, viewing.STATIC, "/viewing"))
    return app


@routes.after_app_request
def with_headers(response: Response) -> Response:
    for name, value in HEADERS.items():
        response.headers.setdefault(name, value)
    return response


@routes.app_errorhandler(Exception)
def as_a_line(error: Exception) -> tuple[Json, int]:
    if isinstance(error, HTTPException):
        return {"error": error.description}, error.code or 500
    body = request.get_json(silent=True)
    path = body.get("path") if isinstance(body, dict) else None
    text = for_a_window(one_line(error), *[path] if isinstance(path, str) and path else []).text
    if copies := state().selection.dropped_in:
        text = text.replace(f"{copies}{os.sep}", "")
    return {"error": text}, 422 if isinstance(error, AnynoiseError | OSError) else 500


@routes.get("/")
def page() -> str:
    facts = {"weights": WEIGHTS, "previewPixels": previews.MOST_PIXELS, "pieceBytes": uploads.PIECE_BYTES}
    limit = f"{uploads.MOST_BYTES / 1e9:g} GB"
    return render_template("page.html", controls=controls(), facts=facts, limit=limit, version=__version__)


@routes.get("/events")
def events() -> Response:
    """The run as it goes. The open connection also tells the server that a page is there."""
    shared = state()

    def stream() -> Iterator[str]:
        with shared.page_open():
            last = None
            while not shared.ended.is_set():
                now = json.dumps(shared.run and shared.run.described())
                yield ":\n\n" if now == last else f"data: {now}\n\n"
                last = now
                shared.ended.wait(0.25)

    return Response(stream(), mimetype="text/event-stream")


@routes.post("/quit")
def quit_app() -> Response:
    response = Response("{}", mimetype="application/json")
    response.call_on_close(state().ended.set)
    return response


# Choosing files


@routes.post("/selection")
def selection() -> Json:
    chosen = state().selection
    root = os.path.commonpath([path.parent for path in chosen.files]) if _on_one_drive(chosen.files) else None
    return {
        "inputs": list(map(str, chosen.inputs)),
        "files": [{"path": str(f), "name": str(f.relative_to(root) if root else f)} for f in chosen.files],
        "dropped": chosen.dropped_in is not None,
    }


def _on_one_drive(paths: Any) -> bool:
    return len({path.anchor for path in paths}) == 1


@routes.post("/folder")
def folder() -> Json:
    return disk.listing(disk.local_path(given("path", str, "")))


@routes.post("/open")
def open_paths() -> Json:
    state().select(asked.paths())
    return selection()


@routes.post("/sample")
def open_sample() -> Json:
    return finish_drop(state().uploads.sample().folder.name)


@routes.post("/drops")
def begin_drop() -> Json:
    files = list(zip(map(str, given("names", list)), asked.whole_numbers("sizes"), strict=False))
    return {"name": state().uploads.begin(files).folder.name}


@routes.put("/drops/<name>/<int:number>")
def add_piece(name: str, number: int) -> Json:
    drop = state().uploads.drops.get(name) or abort(404)
    drop.append(number if number < len(drop.files) else abort(404), request.get_data())
    return {}


@routes.post("/drops/<name>")
def finish_drop(name: str) -> Json:
    drop = state().uploads.drops.get(name) or abort(404)
    state().select(drop.finished(), drop.folder)
    return selection()


# Looking


@routes.post("/document")
def document() -> Json:
    opened = asked.document()
    notes = [vars(for_a_window(text)) for text in opened.notes]
    return {"images": [picture.described() for picture in opened.pictures], "notes": notes}


@routes.post("/contrasts")
def contrasts() -> Json:
    return {"contrasts": measuring.contrasts_of(asked.view())}


@routes.post("/pixels")
def pixels() -> Response:
    data = frame(asked.view(), asked.region(), given("step", int))
    return Response(data, mimetype="application/octet-stream")


@routes.post("/preview")
def preview() -> Response:
    view, region = asked.view(), asked.region()
    gone, ended = request.environ["waitress.client_disconnected"], state().ended

    def stop_if_unwanted(_: float) -> None:
        if gone() or ended.is_set():
            raise InputError("The preview is no longer wanted.")

    found = state().previews.covering(view, region, stop_if_unwanted)
    notes = [vars(for_a_window(text)) for text in found.notes]
    data = frame(view, region, given("step", int), found.noise_in(region), notes=notes)
    return Response(data, mimetype="application/octet-stream")


@routes.post("/noise")
def noise() -> Json:
    return measuring.noise_of(asked.view())


@routes.post("/mark")
def mark() -> Json:
    return measuring.marked_as_noise(asked.view(), asked.region())


# Saving


@routes.post("/destination")
def destination() -> Json:
    inputs = asked.paths()
    output = orders.output_for(inputs, given("typed", str, ""), asked.dropped_in() is not None)
    jobs = plan(inputs, output, Options())
    place = jobs[0].output if len(jobs) == 1 else orders.folder_of(jobs)
    report = str(orders.report_for(jobs))
    return {"output": output, "report": report, "place": disk.shortened(Path(place)), "files": len(jobs)}


@routes.post("/command")
def command() -> Json:
    return {"command": asked.order().command()}


@routes.post("/run")
def run() -> Json:
    """If any output exists and the request does not say what to do about it, nothing starts."""
    order = asked.order()
    if not (order.options.overwrite or order.options.skip_existing):
        jobs = order.planned.jobs
        places = [*(Path(job.output) for job in jobs), *filter(None, [order.report])]
        if existing := [place for place in places if place.exists()]:
            sources = {Path(job.source).resolve() for job in jobs}
            originals = sum(place.resolve() in sources for place in existing)
            return {"existing": len(existing), "first": str(existing[0]), "originals": originals}
    state().start(order)
    return {"existing": 0}


@routes.post("/cancel")
def cancel() -> Json:
    if current := state().run:
        current.cancel()
    return {}


@routes.get("/result")
def result() -> Response:
    path = (state().run or abort(404)).only_file or abort(404)
    name = "".join(letter if letter.isprintable() else "_" for letter in path.name)
    return send_file(path, "application/octet-stream", as_attachment=True, download_name=name, etag=False)


@routes.get("/report")
def report() -> Response:
    path = (state().run or abort(404)).order.report or abort(404)
    # Its scripts run, but not as the app's own.
    return Response(path.read_bytes(), headers={"Content-Security-Policy": "sandbox allow-scripts"})
