"""Verify findings under the guard: by running their scripts whole, and failing that, snippets."""

import ast
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import NamedTuple

from jaxlint.diagnose import sites
from jaxlint.engine.result import display_path
from jaxlint.errors import UsageError
from jaxlint.findings import Finding, Verification, plural
from jaxlint.launch.environment import scratch_folder
from jaxlint.launch.options import Options
from jaxlint.launch.progress import Progress
from jaxlint.syntax import parsing, queries, scopes
from jaxlint.verify import runner
from jaxlint.verify.instrument.protocol import Choice, Snippet
from jaxlint.verify.plan import make_plan
from jaxlint.verify.runner import Ran
from jaxlint.verify.snippets import filling, standalone
from jaxlint.verify.snippets.building import Builder, Entry
from jaxlint.verify.targets import Target

_FATAL = ("timeout", "memory", "killed")
_HAS_EFFECT = ast.Expr | ast.If | ast.For | ast.While | ast.With | ast.Try | ast.Assign

Group = dict[Finding, Target]


class Run(NamedTuple):
    """How a finding got its verdict."""

    script: str
    target: Target
    snippet: Snippet | None = None
    choice: Choice | None = None


class Verifier:
    def __init__(
        self, targets: Mapping[Finding, Target], named: Sequence[str], options: Options
    ) -> None:
        self.runs: dict[Finding, Run] = {}
        self._targets = targets
        self._named = named
        self._options = options
        self._progress = Progress()
        self._builder = cache(Builder)
        self._pending = set(targets)
        self._checked_jax = False
        self._failures: dict[Finding, str] = {}
        self._outcomes: dict[Finding, Verification] = {}

    def verify(self) -> dict[Finding, Verification]:
        """Children run one at a time."""
        scripts: dict[str, Group] = {}
        for finding, target in self._targets.items():
            if script := _script(target, self._named):
                scripts.setdefault(script, {})[finding] = target
            elif target.in_imported_file:
                self._pending.discard(finding)
        try:
            for script, group in scripts.items():
                self._run_script(script, group)
            self._run_snippets()
        finally:
            self._progress.erase()
        return {finding: self._with_advice(finding) for finding in self._outcomes}

    def _run(self, script: str, group: Group, snippet: Snippet | None, name: str) -> Ran:
        options, progress = self._options, self._progress
        progress.fraction = 1 - len(self._pending) / len(self._targets)
        progress.begin(f"Running {name} to verify {plural(len(group), 'finding')}")
        with scratch_folder() as scratch:
            plan = make_plan(script, list(group.values()), options, scratch, snippet)
            report = runner.run_guarded(plan, options, progress)
        failed_to_import = report.failure.is_of_import or snippet
        if failed_to_import and report.record["jax"] is None and not self._checked_jax:
            self._checked_jax = True
            options.environment.require_working_jax()
        return report

    def _run_script(self, script: str, group: Group) -> None:
        report = self._run(script, group, None, display_path(script))
        for number, (finding, target) in enumerate(group.items()):
            if target.in_imported_file and report.is_whole and not report.hits(number):
                self._pending.discard(finding)
                continue
            outcome = report.judge(target.watched, number, "the script")
            self._outcomes[finding], self.runs[finding] = outcome, Run(script, target)
            if report.ending != "finished":
                self._failures[finding] = f"the whole script stopped short: {report.cause}"
            if outcome.verdict != "unverified" or not _is_worth_a_snippet(target, number, report):
                self._pending.discard(finding)

    def _run_snippets(self) -> None:
        ways = {f: self._entries(f, t) for f, t in self._targets.items() if f in self._pending}
        while groups := _by_first_entry(ways, self._pending):
            for entry, group in groups.items():
                self._run_snippet(entry, group)

    def _entries(self, finding: Finding, target: Target) -> list[tuple[Entry, Target]]:
        try:
            return self._builder(target.project).entries(target)
        except (SyntaxError, RecursionError) as error:
            self._note(finding, _cannot_cut(error))
            return []

    def _run_snippet(self, entry: Entry, group: Group) -> None:
        try:
            project = next(iter(group.values())).project
            snippet = self._builder(project).snippet(entry, list(group.values()))
        except (SyntaxError, RecursionError) as error:
            for finding in group:
                self._note(finding, _cannot_cut(error))
            return
        name = f"{entry.name} of {display_path(entry.tree.path)}"
        report = self._run(entry.tree.path, group, snippet, name)
        for number, (finding, target) in enumerate(group.items()):
            given = report.report["choices"][number]
            choice = Choice(*given) if given else filling.first_choice(snippet)
            outcome = report.judge(target.watched, number, "the snippet")
            outcome = sites.of_snippet(outcome, bool(snippet["call"] or choice.repairs))
            if target.per_call and not self._targets[finding].per_call and not outcome.reason:
                outcome = replace(outcome, reason=f"an iteration is one call of {entry.name}()")
            if self._options.keep_snippets:
                outcome = replace(outcome, snippet=self._keep(snippet, choice, finding))
            self._note(finding, outcome)
            self.runs[finding] = Run(entry.tree.path, target, snippet, choice)
            if outcome.verdict != "unverified" or report.ending in _FATAL:
                self._pending.discard(finding)

    def _keep(self, snippet: Snippet, choice: Choice, finding: Finding) -> str:
        folder = self._options.keep_snippets or ""
        try:
            return standalone.save(folder, standalone.render(snippet, choice, [finding]), finding)
        except OSError as error:
            raise UsageError(f"--keep-snippets {folder}: {error.strerror}") from None

    def _note(self, finding: Finding, outcome: Verification) -> None:
        """Keep a verdict. Of the reasons for having none, keep the script's and one snippet's."""
        earlier = self._outcomes.get(finding)
        if earlier is None or outcome.verdict != "unverified":
            said = filter(None, (outcome.reason, self._failures.get(finding)))
            self._outcomes[finding] = replace(outcome, reason="; ".join(said) or None)
        elif not earlier.cut_down and outcome.reason != earlier.reason:
            self._outcomes[finding] = replace(outcome, reason=f"{earlier.reason}; {outcome.reason}")

    def _with_advice(self, finding: Finding) -> Verification:
        outcome, target = self._outcomes[finding], self._targets[finding]
        if outcome.verdict != "unverified":
            return outcome
        scripts = [display_path(path) for path in target.scripts if path.endswith(".py")]
        scripts = [f"./{path}" if path.startswith("-") else path for path in scripts]
        command = shlex.join(
            [
                "python",
                *(scripts[:1] or ["YOUR_SCRIPT.py"]),
                *["ARGS"] * bool(self._options.arguments),
            ]
        )
        advice = shlex.join(["jaxlint", finding.path, "--run", command])
        return replace(outcome, reason=f"{outcome.reason}; try {advice}")


def _script(target: Target, named: Sequence[str]) -> str | None:
    """The file to run whole. Only one that the user named will do."""
    holder, project = (target.loop or target.site).path, target.project
    if target.in_imported_file:
        importers = (path for path in named if holder in project.imported_beside([path]))
        return next((path for path in importers if _may_reach(path, target)), None)
    if target.scripts:
        candidates = sorted(target.scripts, key=lambda path: path != holder)
        return next((path for path in candidates if path in named), None)
    # With no script in sight, the file itself may still get there by a way that was not followed.
    return holder if holder in named and _does_work(project.text(holder)) else None


def _may_reach(path: str, target: Target) -> bool:
    """Whether a file can be run as a script, and might then run what it imports."""
    try:
        body = parsing.parse_ast(target.project.text(path)).body
    except SyntaxError:
        return True
    if any(isinstance(node, ast.ImportFrom) and node.level for node in body):
        return False
    parts = (part for node in body if isinstance(node, _HAS_EFFECT) for part in ast.walk(node))
    imports_a_script = not target.project.imported_beside([path]).isdisjoint(target.scripts)
    return imports_a_script or any(isinstance(part, ast.Call) for part in parts)


def _does_work(text: str) -> bool:
    """Whether running a module might call one of its own definitions."""
    try:
        tree = queries.Tree("", text)
    except SyntaxError:
        return True
    body = tree.module.body
    own = {node.name for node in body if isinstance(node, queries.Def | ast.ClassDef)}
    own |= {"globals", "eval", "exec", "vars"}
    return any(isinstance(node, _HAS_EFFECT) and own & scopes.reads(tree, node) for node in body)


def _is_worth_a_snippet(target: Target, number: int, report: Ran) -> bool:
    """Whether less of the program might show more. A loop that is short or hangs stays so."""
    if not report.hits(number):
        return not target.in_imported_file
    return report.ending == "crashed" or (target.per_call and report.ending not in _FATAL)


def _by_first_entry(
    ways: dict[Finding, list[tuple[Entry, Target]]], pending: set[Finding]
) -> dict[Entry, Group]:
    groups: dict[Entry, Group] = {}
    for finding, entries in ways.items():
        if entries and finding in pending:
            entry, target = entries.pop(0)
            groups.setdefault(entry, {})[finding] = target
    return groups


def _cannot_cut(error: Exception) -> Verification:
    cause = (
        "its syntax is newer than jaxlint's Python"
        if isinstance(error, SyntaxError)
        else "it is too deep"
    )
    return Verification("unverified", f"the code cannot be cut down, as {cause}", cut_down=True)
