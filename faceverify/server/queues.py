"""FastAPI dependencies that wait for a request's turn, and then give its `Caller`."""

from collections.abc import AsyncIterator, Callable
from typing import Annotated, Any, Literal

from fastapi import Depends, Request

from faceverify.server.access import Audience, Caller
from faceverify.server.failures import overloaded
from faceverify.server.monitoring import QUEUE_SECONDS

Work = Literal["photos", "read", "write", "monitor"]
"""Each kind has its own limiter, so that requests which wait for a gallery's lock hold up no other kind."""


def turn(work: Work | Callable[[dict[str, Any]], Work], audience: Audience = "client") -> Any:
    """`work` may be a function of the body's values, which are not validated yet."""

    async def caller(request: Request) -> AsyncIterator[Caller]:
        state, kind = request.app.state, work(await request.json()) if callable(work) else work
        await state.access.caller(request, audience)
        limiter = state.limiters[kind]
        if not limiter.available_tokens and limiter.statistics().tasks_waiting >= state.service.queue:
            raise overloaded()
        with QUEUE_SECONDS.labels(kind).time():
            await limiter.acquire()
        try:
            # Asked again, since by now the key may be replaced, or its collection someone else's.
            with (admitted := await state.access.caller(request, audience)).in_use:
                yield admitted
        finally:
            limiter.release()

    return Depends(caller, scope="function")


PhotoCaller = Annotated[Caller, turn("photos")]
Reader = Annotated[Caller, turn("read")]
Writer = Annotated[Caller, turn("write")]
Operator = Annotated[Caller, turn("write", "operator")]
