"""The routes. The page is the static gallery's own, and reads the same data files."""

from collections.abc import Callable
from functools import partial

from pydantic import ValidationError
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.middleware import Middleware
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, PlainTextResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from lhmst_platform.errors import ContradictionError, InputError, LhmstError
from lhmst_platform.project import Project
from lhmst_platform.publishing.gallery.files import read_latest
from lhmst_platform.publishing.gallery.page import page_html, page_script
from lhmst_platform.web import corrections, pictures
from lhmst_platform.web.guards import LOCAL_HOSTS, SameOriginOnly
from lhmst_platform.web.publisher import Publisher
from lhmst_platform.web.searcher import Box, Searcher

UPLOAD_LIMIT = 200_000_000  # bytes: more than the RAW file of a 100-megapixel camera

_STATUS_CODES = {
    ContradictionError: 409,
    pictures.NoFileError: 404,
    InputError: 400,
    ValidationError: 400,
    LhmstError: 500,
    OSError: 500,
}


class _GalleryFiles(StaticFiles):
    async def check_config(self) -> None:
        """The folder is missing until the first sync, and until then no file is found in it."""


def make_application(project: Project, publisher: Publisher, searcher: Searcher) -> Starlette:
    page = page_html(served=True)

    def state(request: Request, _: bytes) -> Response:
        # In this order, a correction is in the previews or in the results, and never in neither.
        current, latest = publisher.state(), read_latest(project.directory)
        current |= {"latest": latest, "upload_limit": UPLOAD_LIMIT}
        version = f"{current['revision']}-{latest and latest['published_at']}-{bool(current['held_by'])}"
        if not current["previews"]:
            searcher.prepare()
        return _json({"version": version} | ({} if request.query_params.get("known") == version else current))

    def correct(_: Request, body: bytes) -> Response:
        correction = corrections.Correction.model_validate_json(body)
        saved = corrections.save(project, correction)
        publisher.publish(correction.preview)
        return _json({"corrections": saved})

    def undo(_: Request, body: bytes) -> Response:
        undoing = corrections.Undoing.model_validate_json(body)
        corrections.undo(project, undoing)
        publisher.publish(undoing.preview)
        return _json({})

    def publish(_: Request, __: bytes) -> Response:
        publisher.publish()
        return _json({})

    def find(request: Request, body: bytes) -> Response:
        search = partial(searcher.find, box=_box(request.query_params.get("box")))
        image = request.query_params.get("image")
        return _json(pictures.using_file(project, image, search) if image else search(body))

    def original(request: Request, _: bytes) -> Response:
        return _picture(pictures.using_file(project, request.path_params["image"], partial(pictures.original, project)))

    def picture(request: Request, _: bytes) -> Response:
        return _picture(pictures.using_file(project, request.path_params["image"], partial(pictures.upright, project)))

    gallery = project.gallery.parent
    routes = [
        _route("GET", "/", lambda *_: HTMLResponse(page, headers={"Cache-Control": "no-cache"})),
        _route("GET", "/api/state", state),
        _route("GET", "/api/corrections", lambda *_: _json(corrections.listed(project))),
        _route("POST", "/api/correct", correct),
        _route("POST", "/api/undo", undo),
        _route("POST", "/api/publish", publish),
        _route("POST", "/api/find", find),
        _route("POST", "/api/picture", lambda _, body: _picture(pictures.upright_upload(project, body))),
        _route("GET", "/original/{image}", original),
        _route("GET", "/picture/{image}", picture),
        Mount("/data", _GalleryFiles(directory=gallery / "data", check_dir=False)),
        Mount("/thumbnails", _GalleryFiles(directory=gallery / "thumbnails", check_dir=False)),
    ]
    return Starlette(
        routes=routes,
        middleware=[Middleware(TrustedHostMiddleware, LOCAL_HOSTS), Middleware(SameOriginOnly, page_script())],
        exception_handlers={kind: partial(_explain, status) for kind, status in _STATUS_CODES.items()},
        max_body_size=UPLOAD_LIMIT,
    )


def _route(method: str, path: str, respond: Callable[[Request, bytes], Response]) -> Route:
    """`respond` gets the body too, and runs in a thread, since the library's calls block."""

    async def endpoint(request: Request) -> Response:
        return await run_in_threadpool(respond, request, await request.body())

    return Route(path, endpoint, methods=[method])


def _box(text: str | None) -> Box | None:
    if text is None:
        return None
    try:
        left, top, right, bottom = map(int, text.split(","))
    except ValueError:
        raise InputError(f"A box is LEFT,TOP,RIGHT,BOTTOM in whole pixels, and not {text!r}.") from None
    return left, top, right, bottom


def _json(content: object) -> Response:
    return JSONResponse(content, headers={"Cache-Control": "no-store"})


def _picture(picture: pictures.Picture) -> Response:
    headers = {"Cache-Control": "private, max-age=3600"}
    if picture.full_size:
        headers["Full-Size"] = "{}x{}".format(*picture.full_size)
    return Response(picture.content, media_type=picture.media_type, headers=headers)


def _explain(status: int, _: Request, error: Exception) -> Response:
    return PlainTextResponse(str(error).encode(errors="backslashreplace"), status)
