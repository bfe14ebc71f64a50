"""The FastAPI application: its routes, its middleware, and what lives as long as it does."""

import functools
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version
from typing import get_args

import anyio.to_thread
from fastapi import FastAPI, Request, Response
from fastapi.middleware.cors import CORSMiddleware
from fastapi.responses import HTMLResponse
from starlette.exceptions import HTTPException

from faceverify.reasons import Reason
from faceverify.server.access import Access
from faceverify.server.failures import RequestError
from faceverify.server.monitoring import REQUEST_ID, Monitor
from faceverify.server.queues import Work
from faceverify.server.reference import reference_page
from faceverify.server.replies import NEXT_OFFSET, refusal
from faceverify.server.routes import router
from faceverify.server.schema import completed
from faceverify.server.service import Service
from faceverify.system.network import SameSiteOnly
from faceverify.system.repeating import hourly


def create_app(service: Service) -> FastAPI:
    app = FastAPI(
        title="faceverify",
        version=version("faceverify"),
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
        lifespan=_lifespan,
        # Its traces hold query strings, and so names; an environment variable would be enough to send them out.
        telemetry={"auto_configure": False, "tracing": False, "metrics": False, "logs": False},
    )
    app.state.service, app.state.access, app.state.bytes_held = service, Access(service), 0
    app.state.access.gallery.pipeline.load()
    app.include_router(router)
    generated, has_secret = app.openapi, service.secret is not None
    app.openapi = functools.cache(lambda: completed(generated(), has_secret))  # type: ignore[method-assign]
    app.add_route("/docs", lambda request: HTMLResponse(reference_page(app.openapi())))
    app.exception_handler(HTTPException)(_no_such_endpoint)
    if service.origins:
        app.add_middleware(
            CORSMiddleware,
            allow_origins=service.origins,
            allow_methods=("GET", "POST"),
            allow_headers=("Authorization",),
            expose_headers=(NEXT_OFFSET, REQUEST_ID, "Retry-After"),
        )
    app.add_middleware(SameSiteOnly, has_secret=has_secret, allowed_origins=service.origins)
    app.add_middleware(Monitor)
    return app


@asynccontextmanager
async def _lifespan(app: FastAPI) -> AsyncIterator[None]:
    threads = app.state.service.cores + 1  # The spare one gets past a slow video.
    app.state.limiters = {work: anyio.CapacityLimiter(threads) for work in get_args(Work)}
    anyio.to_thread.current_default_thread_limiter().total_tokens += threads * len(app.state.limiters)
    with app.state.access.gallery, app.state.access.trail, hourly(app.state.access.tidy):
        yield


async def _no_such_endpoint(request: Request, error: HTTPException) -> Response:
    message = "no endpoint has this method and path; /docs lists them"
    response = refusal(request, RequestError(message, Reason.NOT_FOUND, status=error.status_code))
    response.headers.update(error.headers or {})
    return response
