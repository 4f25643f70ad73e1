"""What the command line says about running code."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from jaxlint.engine.cache import Cache
from jaxlint.launch.environment import Environment


@dataclass(frozen=True)
class Options:
    environment: Environment
    timeout: float
    arguments: Sequence[str] = ()
    command: str | None = None
    memory: int | None = None
    keep_snippets: str | None = None
    record: str | None = None
    kill_after: float | None = None
    may_go_unguarded: bool = False
    cache: Cache = field(default_factory=lambda: Cache(None))
