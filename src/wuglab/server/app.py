"""The HTTP side of a study."""

import asyncio
import mimetypes
from collections.abc import AsyncIterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles
from pydantic_core import to_json

from wuglab import limits
from wuglab.server import pictures
from wuglab.server.adapting import offer, options_job
from wuglab.server.clerk import Clerk
from wuglab.server.dashboard import dashboard_routes
from wuglab.server.guards import Rate, Secret, address_of, bearer, is_local, received
from wuglab.server.lab import Lab
from wuglab.server.messages import Batch, Join, Refusal
from wuglab.server.recruiters import is_preview
from wuglab.server.runs import BOTS, Run
from wuglab.server.sockets import partner_socket
from wuglab.server.store import Store
from wuglab.server.views import pictured, view_of

STATIC = Path(__file__).parent / "static"
_POLICY = (
    "default-src 'self'; img-src 'self' data:; base-uri 'none'; object-src 'none'; "
    "form-action https://www.mturk.com https://workersandbox.mturk.com"
)
# The page's address holds the recruiter's id, which a link in the consent form must not pass on.
_PAGE_HEADERS = {"Referrer-Policy": "no-referrer", "Cache-Control": "no-cache"}
_PRIVATE = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"}


class _Static(StaticFiles):
    def file_response(self, *given: Any, **options: Any) -> Response:
        response = super().file_response(*given, **options)
        response.headers["Cache-Control"] = "no-cache"  # or an upgrade could mix old and new
        return response


def create_app(store: Store, secret: str) -> FastAPI:
    clerk, drawing, picking = Clerk(store), ThreadPoolExecutor(1), ThreadPoolExecutor(1)
    gallery, guard = pictures.Pictures(store.pictures), Secret(secret)
    joins, requests = Rate(*limits.JOINS), Rate(*limits.REQUESTS)

    @asynccontextmanager
    async def lifespan(_app: FastAPI) -> AsyncIterator[None]:
        working = asyncio.create_task(clerk.work())
        yield
        working.cancel()
        with suppress(asyncio.CancelledError):
            await working
        drawing.shutdown(cancel_futures=True)
        picking.shutdown(cancel_futures=True)

    def caller(lab: Lab, token: str) -> Run:
        run = lab.run_of(token)
        if run.pool != BOTS:
            requests.spend(run.id)
        return run

    async def record(request: Request) -> Response:
        batch, token = await received(request, Batch), bearer(request)

        def job(lab: Lab, now: float) -> dict[str, Any]:
            run = caller(lab, token)
            lab.record(now, run, batch.events)
            return lab.state(run)

        return _json(await clerk.do(job))

    app = FastAPI(lifespan=lifespan, openapi_url=None)
    # A plain route, since this one is most of the traffic and has no parameters to resolve.
    app.add_route("/api/events", record, ["POST"])

    @app.exception_handler(Refusal)
    async def refuse(_request: Request, refusal: Refusal) -> Response:
        return _json(refusal.body, refusal.status)

    @app.get("/api/study")
    async def study() -> Response:
        script = next(iter((await clerk.do(lambda lab, _: lab.version)).scripts.values()))
        boards = store.study.boards.values()
        tasks = sorted({"piles" if each.free else "bins" for each in boards}) or ["trials"]
        return _json(
            {"words": script["words"], "consent": script["steps"][0]["html"], "tasks": tasks}
        )

    @app.post("/api/join")
    async def join(request: Request) -> Response:
        asked = await received(request, Join)
        if not asked.bot:
            joins.spend(address_of(request))
        elif not is_local(request):
            guard.require(request)
        if is_preview(asked.link):
            raise Refusal(409, "preview", "A preview takes no place in the study.")

        def job(lab: Lab, now: float) -> dict[str, Any]:
            run = lab.join(now, asked)
            return {"run": run.name, "key": run.key, "now": 1000 * now, **lab.state(run)}

        return _json(await clerk.do(job))

    @app.get("/api/run")
    async def view(request: Request) -> Response:
        def job(lab: Lab, _now: float) -> Response:
            run = caller(lab, bearer(request))
            return _json(view_of(run) | lab.state(run))

        return await clerk.do(job)

    @app.get("/api/pictures/{group}")
    async def some_pictures(request: Request, group: str, first: int = 0) -> Response:
        def job(lab: Lab, _now: float) -> tuple[Run, Any]:
            run = caller(lab, bearer(request))
            return run, pictured(run, group)[max(0, first) :][: pictures.AT_ONCE]

        run, items = await clerk.do(job)
        if len(items) and not isinstance(items, list):
            items = await asyncio.wrap_future(drawing.submit(gallery.of, run, items))
        return _json(list(items))

    @app.get("/api/ahead/{step}")
    async def ahead(request: Request, step: int) -> Response:
        token = bearer(request)
        job = await clerk.do(lambda lab, _: options_job(caller(lab, token), step))
        options = await asyncio.wrap_future(picking.submit(job)) if job else None
        return _json(await clerk.do(lambda lab, _: offer(lab, lab.run_of(token), step, options)))

    @app.get("/")
    async def participants_page() -> Response:
        return _page("index.html", _POLICY)

    @app.get("/dashboard")
    async def dashboard_page() -> Response:
        return _page("dashboard.html", f"{_POLICY}; frame-ancestors 'none'")

    app.add_api_websocket_route("/api/partner", partner_socket(clerk, caller))
    app.include_router(dashboard_routes(clerk, guard), prefix="/dashboard")
    mimetypes.add_type("text/javascript", ".js")  # Windows may say otherwise, which stops modules
    app.mount("/static", _Static(directory=STATIC))
    return app


def _json(value: Any, status: int = 200) -> Response:
    return Response(to_json(value, inf_nan_mode="null"), status, _PRIVATE, "application/json")


def _page(name: str, policy: str) -> Response:
    return FileResponse(STATIC / name, headers=_PAGE_HEADERS | {"Content-Security-Policy": policy})
