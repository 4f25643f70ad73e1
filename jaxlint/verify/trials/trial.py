"""`--verify --fix`: try each fix on a copy, and pass only those that are measured to help."""

import ast
import math
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from jaxlint.config import Configuration
from jaxlint.diagnose import sites
from jaxlint.engine.result import Result
from jaxlint.findings import Edit, Finding, Trial, format_bytes
from jaxlint.launch.environment import scratch_folder
from jaxlint.launch.options import Options
from jaxlint.launch.progress import Progress
from jaxlint.project import editing
from jaxlint.syntax import queries
from jaxlint.syntax.queries import Tree
from jaxlint.verify import runner
from jaxlint.verify.guarded import Run
from jaxlint.verify.instrument.protocol import Mark, Module, Plan, Snippet
from jaxlint.verify.plan import make_plan
from jaxlint.verify.runner import Ran
from jaxlint.verify.snippets import filling
from jaxlint.verify.verifying import verify

_FEWEST_PASSES = 22
_TOLERANCE = {"rel_tol": 1e-4, "abs_tol": 1e-6}
_FAILED = ("crashed", "killed", "memory")

Values = dict[str, list[float]]


class Trials:
    """Judges the fixes of each turn. It leaves each finding with its verdict and its trial."""

    def __init__(self, configuration: Configuration, options: Options) -> None:
        self._configuration = configuration
        self._options = options
        self._progress = Progress()

    def __call__(self, result: Result, fixable: list[Finding]) -> Iterator[Finding]:
        runs = verify(result, self._configuration, self._options)
        passed: dict[str, list[Edit]] = {}
        for position, finding in enumerate(result.findings):
            if finding not in fixable or finding.fix is None or finding.verification is None:
                continue
            path = os.path.abspath(finding.path)
            edits = [_in_text(result, path, edit) for edit in finding.fix.edits]
            if any(editing.overlap(one, other) for one in edits for other in passed.get(path, ())):
                continue
            if (verdict := finding.verification.verdict) in ("refuted", "unverified"):
                trial = Trial(False, f"the finding is {verdict}, so no fix can be seen to help")
            else:
                with_it = {**passed, path: [*passed.get(path, ()), *edits]}
                trial = self._try(finding, runs[finding], passed, with_it)
            result.findings[position] = finding = replace(
                finding, fix=replace(finding.fix, trial=trial)
            )
            if trial.applied:
                passed.setdefault(path, []).extend(edits)
                yield finding

    def _try(
        self,
        finding: Finding,
        run: Run,
        without: dict[str, list[Edit]],
        with_it: dict[str, list[Edit]],
    ) -> Trial:
        self._progress.begin(f"Trying the fix for {finding.code} at {finding.path}:{finding.line}")
        before, after = (self._run(finding, run, edits) for edits in (without, with_it))
        if after.ending in _FAILED and (
            before.ending != after.ending or not after.report["values"]
        ):
            return Trial(False, f"with the fix, the code failed: {after.cause}")
        trial = _growth(finding, run, before, after)
        if not trial.applied:
            return trial
        differing = _differing(before.report["values"], after.report["values"])
        if differing:
            unsteady = _differing(
                before.report["values"], self._run(finding, run, without).report["values"]
            )
            # A Python number that varies by itself is most likely a time.
            if arrays := [label for label in unsteady if len(before.report["values"][label]) > 1]:
                reason = (
                    f"its values vary from run to run ({arrays[0]}), so they cannot be compared"
                )
                return replace(trial, applied=False, reason=reason)
            if changed := [label for label in differing if label not in unsteady]:
                return replace(
                    trial, applied=False, reason=f"the fix changes a value ({changed[0]})"
                )
        agreeing = (before.report["values"].keys() & after.report["values"].keys()) - set(differing)
        if not agreeing and run.target.measure == "breakpoint":
            return trial
        if not agreeing:
            return replace(
                trial, applied=False, reason="it computed no value that could be compared"
            )
        passes = {int(found[1]) for label in agreeing if (found := re.match(r"pass (\d+)", label))}
        extent = f" at {len(passes):,} of the first {max(passes):,} passes" if passes else ""
        reason = f"{trial.reason}, and {len(agreeing):,} values agree{extent}"
        return replace(trial, reason=reason, passes=len(passes))

    def _run(self, finding: Finding, run: Run, edits: dict[str, list[Edit]]) -> Ran:
        series = finding.verification.series if finding.verification else None
        with scratch_folder() as scratch:
            plan = make_plan(
                run.script, [run.target], self._options, scratch, _edited_snippet(run, edits)
            )
            plan["trial_passes"] = max(int(series.x[-1]) if series else 0, _FEWEST_PASSES)
            _edit_plan(plan, run, edits)
            try:
                return runner.run_guarded(plan, self._options, self._progress)
            finally:
                self._progress.erase()


def _in_text(result: Result, path: str, edit: Edit) -> Edit:
    """An edit of a cell, as one of the notebook's joined text."""
    line = result.sources[path].line_in_text(edit.cell, edit.line)
    return replace(edit, cell=None, line=line, end_line=line + edit.end_line - edit.line)


def _edit_plan(plan: Plan, run: Run, edits: dict[str, list[Edit]]) -> None:
    """Make it the plan of the edited program, watching its whole loop or what it still captures."""
    texts = {path: run.target.project.text(path) for path in (*plan["texts"], *edits)}
    plan["texts"] = {
        path: editing.edited(text, edits.get(path, ())) for path, text in texts.items()
    }
    if snippet := plan["snippet"]:
        paths = {module["path"] for module in (snippet["main"], *snippet["modules"].values())}
        edits = edits | {path: _kept(edits.get(path, ()), run, path) for path in paths}
    for loop in plan["loops"]:
        _move(loop, texts[loop["path"]], edits.get(loop["path"], ()))
    watch = plan["watches"][0]
    if plan["loops"]:
        watch["measure"] = "loop"
    elif watch["measure"] == "breakpoint":
        plan["watches"] = []
    else:
        path = watch["site"]["path"]
        wrapper = queries.dotted(Tree(path, texts[path]).at(watch["site"]["position"]))
        _move(watch["site"], texts[path], edits.get(path, ()))
        _find_wrapper(watch["site"], editing.edited(texts[path], edits.get(path, ())), wrapper)


def _move(mark: Mark, text: str, edits: Sequence[Edit]) -> None:
    line, column = mark["position"][:2]
    lines = text.split("\n")
    start = (line, len(lines[line - 1].encode()[:column].decode()) + 1)
    head = "\n".join([*lines[: line - 1], lines[line - 1][: start[1] - 1]]) + "|"
    moved = editing.edited(head, [edit for edit in edits if edit.end <= start])[:-1].split("\n")
    mark["position"] = (len(moved), len(moved[-1].encode())) * 2


def _find_wrapper(mark: Mark, text: str, spelling: str) -> None:
    """Mark the first call or decorator from there on that is spelled as the wrapper was."""
    tree = Tree(mark["path"], text)
    found = [
        (node.lineno, node.col_offset, node.end_lineno or 0, node.end_col_offset or 0)
        for node, parent in tree.parents.items()
        if isinstance(node, ast.expr)
        and (isinstance(node, ast.Call) or node in getattr(parent, "decorator_list", ()))
        and queries.dotted(node) == spelling
    ]
    mark["position"] = min(
        (p for p in found if p[:2] >= mark["position"][:2]), default=mark["position"]
    )


def _kept(edits: Sequence[Edit], run: Run, path: str) -> list[Edit]:
    """The edits that lie in lines which a snippet still has as they were."""
    assert run.snippet and run.choice
    module = next(
        m for m in (run.snippet["main"], *run.snippet["modules"].values()) if m["path"] == path
    )
    lines = filling.lines_of(module, run.snippet, run.choice)
    written = run.target.project.text(path).split("\n")

    def is_kept(edit: Edit) -> bool:
        if edit.start == edit.end and edit.column == 1:
            return True
        return any(
            lines[n] == written[n] != ""
            for n in range(edit.line - 1, min(edit.end_line, len(lines)))
        )

    return list(filter(is_kept, edits))


def _edited_snippet(run: Run, edits: dict[str, list[Edit]]) -> Snippet | None:
    """The snippet as it ran, with nothing left to vary."""
    snippet, choice = run.snippet, run.choice
    if snippet is None or choice is None:
        return None

    def edited(module: Module) -> Module:
        text = "\n".join(line or "" for line in filling.lines_of(module, snippet, choice))
        own = _kept(edits.get(module["path"], ()), run, module["path"])
        return {**module, "lines": [*editing.edited(text, own).split("\n")]}

    return {
        **snippet,
        "main": edited(snippet["main"]),
        "modules": {name: edited(module) for name, module in snippet["modules"].items()},
        "set_up": filling.filled(snippet["set_up"], snippet, choice),
        "call": filling.filled(snippet["call"], snippet, choice),
        "slots": [],
        "repairs": [],
    }


def _growth(finding: Finding, run: Run, before: Ran, after: Ran) -> Trial:
    """Whether the fault is gone."""
    assert finding.verification is not None
    if run.target.measure == "breakpoint":
        pinned = (before.report["alive_bytes"] or 0) - (after.report["alive_bytes"] or 0)
        left = max((finding.verification.retained_bytes or 0) - pinned, 0)
        return Trial(
            pinned > 0,
            "the pin is gone" if pinned > 0 else "no memory was freed",
            retained_bytes=left,
        )
    if not (before.hits(0) and after.hits(0)):
        return Trial(False, "with the fix, the code could not be measured")
    old, new = (one.report["observations"][0] for one in (before, after))
    if run.target.measure != "capture":
        name = "arrays" if run.target.measure == "container" else "compiles"
        return sites.of_fix(name, finding.verification, old, new)
    if (size := new["retained_bytes"]) is None:
        return Trial(False, "with the fix, the function could not be measured")
    is_gone = size <= run.target.large_array_bytes
    reason = "nothing large is captured" if is_gone else f"{format_bytes(size)} is still captured"
    return Trial(is_gone, reason, retained_bytes=size)


def _differing(first: Values, second: Values) -> list[str]:
    """The labels under which two runs disagree. A scalar agrees with the number in it."""

    def agree(ours: list[float], theirs: list[float]) -> bool:
        pairs = zip(ours, theirs, strict=False)
        sized = len(ours) == len(theirs) or {len(ours), len(theirs)} == {1, 3}
        return sized and all(
            math.isclose(a, b, **_TOLERANCE) or (a != a and b != b) for a, b in pairs
        )

    return [label for label in first if label in second and not agree(first[label], second[label])]
