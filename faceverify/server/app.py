"""The application around the endpoints: guards, errors and the server."""

import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version

import anyio.to_thread
import uvicorn
from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse, JSONResponse
from starlette.exceptions import HTTPException
from starlette.formparsers import MultiPartParser

from faceverify.errors import FaceVerifyError, GalleryError, UnknownPersonError
from faceverify.gallery.gallery import Gallery
from faceverify.server.guards import TokenAndSize
from faceverify.server.reference import reference_page
from faceverify.server.routes import router
from faceverify.system.network import SameSiteOnly, check_address, secret_for
from faceverify.system.text import printable
from faceverify.system.workers import usable_cores


def create_app(gallery: Gallery, secret: str | None = None) -> FastAPI:
    """Without a secret, only requests addressed to a loopback name are answered."""
    gallery.pipeline.load()
    app = FastAPI(title="faceverify", version=version("faceverify"), docs_url=None, redoc_url=None, lifespan=_lifespan)
    app.state.gallery = gallery
    app.include_router(router)
    app.get("/docs", include_in_schema=False)(lambda: HTMLResponse(reference_page(app.openapi())))
    for kind in (FaceVerifyError, RequestValidationError, HTTPException):
        app.add_exception_handler(kind, _as_one_line)
    app.add_middleware(TokenAndSize, secret=secret)
    app.add_middleware(SameSiteOnly, has_secret=secret is not None)
    return app


def serve(gallery: Gallery, host: str, port: int) -> None:
    app, url = create_app(gallery, secret_for(host)), check_address(host, port)
    MultiPartParser.spool_max_size = 16 * 2**20  # Starlette would send every phone's photo through a temporary file.
    print(f"The API is at {url}, and its reference at {url}/docs. Ctrl-C stops it.", file=sys.stderr)
    uvicorn.run(app, host=host, port=port, log_level="warning")


@asynccontextmanager
async def _lifespan(app: FastAPI) -> AsyncIterator[None]:
    # More photos at once than cores would only multiply the memory that decoding takes.
    anyio.to_thread.current_default_thread_limiter().total_tokens = usable_cores() + 1
    yield


async def _as_one_line(request: Request, error: Exception) -> JSONResponse:
    if isinstance(error, HTTPException):
        return JSONResponse({"error": error.detail}, error.status_code)
    if isinstance(error, RequestValidationError):
        first = error.errors()[0]
        return JSONResponse({"error": printable(f"{'.'.join(map(str, first['loc'][1:]))}: {first['msg']}")}, 422)
    status = 404 if isinstance(error, UnknownPersonError) else 409 if isinstance(error, GalleryError) else 400
    return JSONResponse({"error": printable(str(error))}, status)
