"""The web application: its guards, errors, routes and static files."""

import contextlib
import mimetypes
from collections.abc import AsyncIterator, Sequence
from pathlib import Path

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException

from bluke_agents.play.web.guards import guard, refusal
from bluke_agents.play.web.replay_routes import replay_routes
from bluke_agents.play.web.roster import USUAL_JUDGE, Roster
from bluke_agents.play.web.routes import table_routes
from bluke_agents.play.web.store import Store
from bluke_agents.play.web.uploads import Uploads
from bluke_env import BlukeError

# The system's own table may be wrong, as on Windows, and a browser then refuses the files.
_TYPES = {".js": "text/javascript", ".css": "text/css", ".html": "text/html", ".svg": "image/svg+xml"}


def create_app(
    opponents: Sequence[str], adviser: str, folder: Path, hosts: Sequence[str] = (), judge: str = USUAL_JUDGE
) -> FastAPI:
    roster, uploads = Roster(opponents, adviser, judge), Uploads()
    for ending, kind in _TYPES.items():
        mimetypes.add_type(kind, ending)

    @contextlib.asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        with contextlib.closing(uploads):
            yield

    # The interactive API pages are off, since they load scripts from elsewhere.
    app = FastAPI(title="Bluke", openapi_url=None, lifespan=lifespan)
    app.middleware("http")(guard(hosts))
    app.include_router(table_routes(roster, Store(folder)), prefix="/api")
    app.include_router(replay_routes(roster, uploads), prefix="/api")
    app.mount("/", StaticFiles(directory=Path(__file__).with_name("static"), html=True))

    @app.exception_handler(BlukeError)
    def refuse_input(_: Request, error: BlukeError) -> Response:
        return refusal(400, str(error))

    @app.exception_handler(HTTPException)
    def refuse_request(_: Request, error: HTTPException) -> Response:
        return refusal(error.status_code, error.detail)

    @app.exception_handler(RequestValidationError)
    def refuse_form(_: Request, error: RequestValidationError) -> Response:
        problems = (f"{'.'.join(map(str, each['loc']))}: {each['msg']}" for each in error.errors()[:5])
        return refusal(422, "; ".join(problems))

    return app
