"""Fill in a snippet's slots and repairs. The probe runs the result, and jaxlint can save it."""

from __future__ import annotations

import re
from collections.abc import Iterator

from ..instrument.protocol import Choice, Module, Snippet

SIZE = 32
_SLOT = re.compile(r"«(\d+)»")

HELPERS = {
    "made_up_array": """
def made_up_array(*shape, dtype="float32"):
    import jax.numpy, numpy

    values = numpy.random.default_rng(0).uniform(0.1, 1, shape)
    return jax.numpy.asarray(values.astype(dtype))
""",
    "made_up_call": """
def made_up_call(*args, **kwargs):
    return lambda function: function(*args, **kwargs)
""",
    "made_up_stream": """
async def made_up_stream(item, count):
    for _ in range(count):
        yield item
""",
    "made_up_key": """
def made_up_key():
    import jax

    return jax.random.PRNGKey(0)
""",
    "made_up_optimiser": """
def made_up_optimiser():
    import optax

    return optax.sgd(0.1)
""",
    "MadeUpObject": """
class MadeUpObject:
    def __init__(self, /, **attributes):
        vars(self).update(attributes)
""",
    "MissingModule": '''
class MissingModule:
    """Stands in for what could not be imported, and does nothing."""

    given = {}

    def __call__(self, /, *args, **kwargs):
        self.given.update({id(x): x for x in (*args, *kwargs.values()) if type(x) is list})
        return args[0] if len(args) == 1 and callable(args[0]) else self

    @classmethod
    def noting(cls, value):
        if not callable(value):
            return value
        return lambda *args, **kwargs: (cls()(*args, **kwargs), value(*args, **kwargs))[1]

    @classmethod
    def unless_found(cls, name):
        try:
            return __import__("importlib").import_module(name)
        except ImportError:
            return cls()

    def __getattr__(self, name):
        if name.startswith("__"):
            raise AttributeError(name)
        return self

    __getitem__ = __or__ = __ror__ = lambda self, key: self
    __enter__ = lambda self: self
    __exit__ = lambda self, *details: False
    __mro_entries__ = lambda self, bases: ()
    __iter__ = None
''',
}


def first_choice(snippet: Snippet) -> Choice:
    return Choice((0,) * len(snippet["slots"]), (SIZE,) * len(snippet["slots"]))


def filled(text: str, snippet: Snippet, choice: Choice) -> str:
    def fill(slot: re.Match[str]) -> str:
        number = int(slot[1])
        option = snippet["slots"][number][choice.options[number]]
        return filled(option.replace("§", str(choice.sizes[number])), snippet, choice)

    return _SLOT.sub(fill, text)


def slots_in(text: str, snippet: Snippet, choice: Choice) -> Iterator[int]:
    for number in map(int, _SLOT.findall(text)):
        yield number
        yield from slots_in(snippet["slots"][number][choice.options[number]], snippet, choice)


def lines_of(module: Module, snippet: Snippet, choice: Choice) -> list[str | None]:
    """A module's lines, each where it was, with the chosen repairs made."""
    lines = list(module["lines"])
    for repair in (snippet["repairs"][number] for number in choice.repairs):
        if repair["path"] == module["path"]:
            cut = [None] * (repair["last"] - repair["first"])
            text = filled(repair["text"], snippet, choice)
            lines[repair["first"] - 1 : repair["last"]] = [text, *cut]
    return lines
