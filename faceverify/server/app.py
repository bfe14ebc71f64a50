"""The application. Each request is admitted, parsed, queued and answered, in that order."""

import asyncio
import functools
import random
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import get_args

from fastapi import FastAPI, Request, Response
from fastapi.middleware.cors import CORSMiddleware
from fastapi.responses import HTMLResponse
from starlette.exceptions import HTTPException

from faceverify.errors import FaceVerifyError
from faceverify.reasons import Reason
from faceverify.server.access import Access
from faceverify.server.endpoints import Endpoint
from faceverify.server.failures import RequestError, as_request_error
from faceverify.server.monitoring import QUEUE_SECONDS, REQUEST_ID, Monitor
from faceverify.server.parsing import Parser
from faceverify.server.queues import Queue, Work
from faceverify.server.reference import reference_page
from faceverify.server.replies import NEXT_OFFSET, response_for
from faceverify.server.routes import ENDPOINTS
from faceverify.server.schema import openapi_schema
from faceverify.server.service import Service
from faceverify.system.network import SameSiteOnly

_SHARE_CLOSED = 0.05  # of the replies from a long queue


def create_app(service: Service) -> FastAPI:
    dispatcher, has_secret = _Dispatcher(service), service.secret is not None
    app = FastAPI(
        openapi_url=None,
        redirect_slashes=False,
        lifespan=dispatcher.lifespan,
        # Its traces hold query strings, and so names; an environment variable would be enough to send them out.
        telemetry={"auto_configure": False, "tracing": False, "metrics": False, "logs": False},
    )
    for path in dict.fromkeys(endpoint.path for endpoint in ENDPOINTS):
        by_method = {endpoint.method: endpoint for endpoint in ENDPOINTS if endpoint.path == path}
        app.add_route(path, functools.partial(dispatcher.answer, by_method), list(by_method), name=path)
    schema = functools.cache(lambda: openapi_schema(ENDPOINTS, has_secret))
    app.add_route("/openapi.json", lambda request: response_for(schema()))
    app.add_route("/docs", lambda request: HTMLResponse(reference_page(schema())))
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


class _Dispatcher:
    def __init__(self, service: Service) -> None:
        self._access, self._parser = Access(service), Parser()
        self._has_siblings = service.processes > 1
        self._access.gallery.pipeline.load()
        self._queues = {
            work: Queue(service.cores, service.queue, QUEUE_SECONDS.labels(work).observe) for work in get_args(Work)
        }

    @asynccontextmanager
    async def lifespan(self, app: FastAPI) -> AsyncIterator[None]:
        closer = asyncio.create_task(self._close_deleted_collections())
        yield
        closer.cancel()
        for queue in self._queues.values():
            queue.close()
        self._access.gallery.close()
        if self._access.collections:
            self._access.collections.close()

    async def _close_deleted_collections(self) -> None:
        """Another process may have deleted them."""
        while self._access.collections:
            await asyncio.sleep(1)
            await asyncio.to_thread(self._access.collections.close, only_deleted=True)

    async def answer(self, by_method: dict[str, Endpoint], request: Request) -> Response:
        endpoint = by_method["GET" if request.method == "HEAD" else request.method]
        outcome = request.scope["outcome"]
        outcome.route = endpoint.path
        try:
            # Asked again as the work starts: by then the key may be replaced, or its collection someone else's.
            caller = functools.partial(self._access.caller, request.headers.get("authorization", ""), endpoint.audience)
            outcome.collection = caller().collection
            async with self._parser.fields(request, endpoint.takes) as fields:
                queue = self._queues[endpoint.work_for(fields)]

                def work() -> Response:
                    with (admitted := caller()).in_use:
                        return response_for(endpoint.answer(admitted, fields))

                response = await queue.run(work)
            # A connection stays with the process that accepted it. Closing some lets idler processes take them.
            if self._has_siblings and queue.is_long and random.random() < _SHARE_CLOSED:
                response.headers["Connection"] = "close"
            return response
        except FaceVerifyError as error:
            return _refusal(request, as_request_error(error))
        except Exception as error:
            outcome.note_fault(error)
            message = f"a fault in the server; its log has the details under this reply's {REQUEST_ID}"
            return _refusal(request, RequestError(message, Reason.INTERNAL))


def _refusal(request: Request, error: RequestError) -> Response:
    request.scope["outcome"].code = error.code
    return response_for(error.failure, error.status, error.headers)


async def _no_such_endpoint(request: Request, error: HTTPException) -> Response:
    message = "no endpoint has this method and path; /docs lists them"
    response = _refusal(request, RequestError(message, Reason.NOT_FOUND, status=error.status_code))
    response.headers.update(error.headers or {})
    return response
