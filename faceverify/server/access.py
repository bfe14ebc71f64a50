"""From a request's bearer token to what it may use."""

import os
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Literal

import anyio.to_thread
from fastapi import Request

from faceverify.errors import FaceVerifyError
from faceverify.faces.pipeline import Pipeline
from faceverify.gallery.gallery import Gallery
from faceverify.gallery.people.audit_trail import AuditTrail
from faceverify.reasons import Reason
from faceverify.server.collections import Collections, NamedKey
from faceverify.server.failures import RequestError
from faceverify.server.rights import Rights, check_route
from faceverify.server.service import Service
from faceverify.system.network import is_secret

Audience = Literal["anyone", "client", "operator"]
"""The operator has the server's secret. A client has that, or a collection's key."""


@dataclass(frozen=True)
class Caller:
    """What one request may use. `collection` is None for the server's own gallery."""

    _own: Gallery
    served: Collections | None
    collection: str | None
    trail: AuditTrail
    key: str | None  # its name, for the trail
    rights: Rights = "everything"
    check_key: Callable[[], object] = lambda: None  # raises if the key no longer opens the collection
    in_use: ExitStack = field(default_factory=ExitStack)

    @property
    def pipeline(self) -> Pipeline:
        """The pipeline for work on photos alone. It reads no gallery, so a locked one cannot hold it up."""
        return self._own.pipeline

    @cached_property
    def gallery(self) -> Gallery:
        opened = self.in_use.enter_context(self.collections.gallery(self.collection)) if self.collection else self._own
        return opened.audited(self.trail, self.key)

    @property
    def collections(self) -> Collections:
        if self.served is None:
            raise RequestError("this server has no collections; start it with --collections", Reason.NOT_FOUND)
        return self.served


class Access:
    def __init__(self, service: Service) -> None:
        # No header can end in the line break that a secret read from a file does. Headers are read as Latin-1.
        self._secret = service.secret and os.fsencode(service.secret).strip().decode("latin-1")
        self.gallery = Gallery(service.gallery, pipeline=service.pipeline, missing_ok=True)
        self._collections = Collections(service.collections, service.pipeline) if service.collections else None
        self._pipeline = service.pipeline
        self.trail = AuditTrail(service.audit_days)
        self._lookups = anyio.CapacityLimiter(service.cores + 1)

    def tidy(self) -> None:
        """Tidy every gallery, since one may go for months with no request."""
        self.gallery.tidy()
        if self._collections is None:
            return
        with suppress(FaceVerifyError):
            for listed in self._collections.listing():
                with suppress(FaceVerifyError, OSError):  # Opening tidies, and this way evicts none from the cache.
                    Gallery(self._collections.location(listed.collection), pipeline=self._pipeline).close()

    async def caller(self, request: Request, audience: Audience) -> Caller:
        scheme, _, token = request.headers.get("authorization", "").partition(" ")
        token = token.strip(" \t") if scheme.lower() == "bearer" else ""
        if self._secret is None or is_secret(token, self._secret) or (audience == "anyone" and not token):
            return Caller(self.gallery, self._collections, None, self.trail, "secret" if self._secret else None)
        # On a thread, since the keys may be in a database that is slow to answer.
        key = await anyio.to_thread.run_sync(self._key, token, limiter=self._lookups)
        (outcome := request.scope["outcome"]).collection, outcome.key = key.collection, key.name
        if audience == "operator":
            raise RequestError("this needs the server's secret, and not a collection's key", Reason.FORBIDDEN)
        check_route(key.rights, outcome.route)
        check_key = partial(self._key, token)
        return Caller(self.gallery, self._collections, key.collection, self.trail, key.name, key.rights, check_key)

    def _key(self, token: str) -> NamedKey:
        if not (key := self._collections and self._collections.opened_by(token)):
            message = "send the server's secret or a collection's key as `Authorization: Bearer TOKEN`"
            raise RequestError(message, Reason.UNAUTHORIZED)
        return key
