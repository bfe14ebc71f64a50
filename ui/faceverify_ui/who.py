"""Exactly one person, even among namesakes."""

from typing import NamedTuple, Protocol, Self

from faceverify.system.text import printable


class _Named(Protocol):
    @property
    def person(self) -> str | None: ...
    @property
    def id(self) -> str | None: ...


class Who(NamedTuple):
    """`id` is empty for someone who has none."""

    name: str
    id: str

    @classmethod
    def of(cls, result: _Named) -> Self:
        return cls(result.person or "", result.id or "")

    def __str__(self) -> str:
        return printable(f"{self.name} (ID {self.id})" if self.id else self.name)
