"""Write a snippet out as one script, which needs neither jaxlint nor the project."""

import os
from collections.abc import Iterator, Sequence

from jaxlint.findings import Finding
from jaxlint.report.words import place, printable
from jaxlint.verify.instrument.protocol import Choice, Module, Snippet
from jaxlint.verify.snippets import filling

_IMPORTER = '''
class CutDownModules:
    """Imports the modules above."""

    from importlib.machinery import ModuleSpec

    def find_spec(self, name, path, target=None):
        return self.ModuleSpec(name, self, is_package=MODULES[name][0]) if name in MODULES else None

    def create_module(self, spec):
        return None

    def exec_module(self, module):
        vars(module).update(STAND_INS, __file__=__file__)
        exec(compile(MODULES[module.__name__][1], module.__name__, "exec"), vars(module))


__import__("sys").meta_path.insert(0, CutDownModules())
'''
_CLOSING = """
import jax

executables = jax.devices()[0].client.live_executables()
print(f"jax {jax.__version__}: {len(jax.live_arrays())} arrays, {len(executables)} executables")
"""


def render(snippet: Snippet, choice: Choice, findings: Sequence[Finding]) -> str:
    main = _text(snippet["main"], snippet, choice).split("\n")
    futures = [line for line in main if line.startswith("from __future__") and "(" not in line]
    modules = {name: _text(one, snippet, choice) for name, one in snippet["modules"].items()}
    program = ["\n".join(line for line in main if line not in futures)]
    if snippet["call"]:
        driver = (
            f"{snippet['set_up']}\nfor _ in range({max(choice.calls, 1)}):\n    {snippet['call']}"
        )
        program.append(filling.filled(driver, snippet, choice).replace(", )", ")"))
    whole = "".join([*program, *modules.values()])
    helpers = [name for name in filling.HELPERS if name in whole]
    parts = ["\n".join([*_header(findings), *futures]), *(filling.HELPERS[n] for n in helpers)]
    if modules:
        rows = (
            f"    {name!r}: ({snippet['modules'][name]['is_package']}, {_quoted(text)}),\n"
            for name, text in modules.items()
        )
        stand_ins = ", ".join(f"{name}={name}" for name in helpers)
        parts += [f"MODULES = {{\n{''.join(rows)}}}\nSTAND_INS = dict({stand_ins})", _IMPORTER]
    if snippet["package"]:
        parts.append(f"__package__ = {snippet['package']!r}")
    return "\n\n\n".join(filter(None, (p.strip("\n") for p in (*parts, *program, _CLOSING)))) + "\n"


def _header(findings: Sequence[Finding]) -> Iterator[str]:
    yield "# Cut down by jaxlint --verify. Run it with JAX_LOG_COMPILES=1 to see each compile."
    for finding in findings:
        yield f"# {place(finding)}: {finding.code} {printable(finding.message)}"


def _text(module: Module, snippet: Snippet, choice: Choice) -> str:
    """The kept lines, with one blank line for each run of cut ones."""
    lines = filling.lines_of(module, snippet, choice)
    pairs = zip([None, *lines], lines, strict=False)
    return "\n".join(line or "" for before, line in pairs if (before, line) != (None, None))


def _quoted(text: str) -> str:
    escaped = text.replace("\\", "\\\\").replace("'''", "\\'\\'\\'")
    return f"'''\\\n{escaped}\n'''" if text.strip() else "''"


def save(folder: str, text: str, finding: Finding) -> str:
    """Write a snippet under a name that no other file has, and give its path."""
    stem = os.path.splitext(os.path.basename(finding.path))[0]
    name = f"{stem}_{f'cell{finding.cell}_' if finding.cell else ''}{finding.line}_{finding.code}"
    number = 1
    while True:
        path = os.path.join(folder, f"{name}{f'_{number}' if number > 1 else ''}.py")
        try:
            with open(path, "x", encoding="utf-8") as stream:
                stream.write(text)
        except FileExistsError:
            with open(path, encoding="utf-8", errors="replace") as stream:
                if stream.read() != text:
                    number += 1
                    continue
        return path
