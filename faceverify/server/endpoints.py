"""How an endpoint is declared: a plain function from a caller and typed fields to a typed reply."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, TypeVar, get_type_hints

from faceverify.server.access import Audience, Caller
from faceverify.server.fields import Fields
from faceverify.server.queues import Work

Answer = TypeVar("Answer", bound=Callable[..., object])


@dataclass(frozen=True)
class Endpoint:
    method: str
    path: str
    work: Work | Callable[[Any], Work]
    audience: Audience
    answer: Callable[[Caller, Any], object]
    takes: type[Fields]
    gives: Any

    def work_for(self, fields: Fields) -> Work:
        return self.work(fields) if callable(self.work) else self.work


class Endpoints(list[Endpoint]):
    def __call__(
        self,
        method: Literal["GET", "POST"],
        path: str,
        work: Work | Callable[[Any], Work],
        audience: Audience = "client",
    ) -> Callable[[Answer], Answer]:
        """A decorator. The function's annotations and docstring become its part of the OpenAPI schema."""

        def add(answer: Answer) -> Answer:
            hints = get_type_hints(answer)
            self.append(Endpoint(method, path, work, audience, answer, hints["fields"], hints["return"]))
            return answer

        return add
