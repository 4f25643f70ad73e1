"""Lint one file again and again, as an editor asks, and keep what the edits have left alone."""

from collections.abc import Callable, Mapping

from jaxlint.config import Configuration
from jaxlint.engine import link_and_check, linter, scopes
from jaxlint.engine.cache import Cache
from jaxlint.engine.collector import Collector
from jaxlint.engine.result import Result
from jaxlint.engine.workspace import Workspace
from jaxlint.project.disk import Disk


class Session:
    """It keeps what each file's text gives, and links anew, so its findings are a cold run's."""

    def __init__(self, cache: Cache, carry_on: Callable[[], None] = lambda: None) -> None:
        self._cache, self._carry_on = cache, carry_on
        self._projects: dict[str | None, Workspace] = {}

    def lint(
        self,
        path: str,
        configuration: Configuration,
        texts: Mapping[str, str],
        preview: link_and_check.Preview = lambda result: None,
    ) -> Result:
        """Paths are absolute, and `texts` replace files on disk."""
        result = Result(files=[path])
        settings = configuration.of_named(path)
        if settings.force_exclude and settings.exclude.match(path):
            return result

        def show(early: Result) -> None:
            preview(linter.apply_min_severity(early, configuration))

        for number, scope in enumerate(scopes.of([path], configuration, texts)):
            project = self._project(scope.root, scope.files, texts)
            collector = Collector(project, [path], configuration, result)
            link_and_check.lint(collector, scope, None if number else show)
        return linter.apply_min_severity(linter.tidied(result), configuration)

    def _project(self, root: str | None, files: list[str], texts: Mapping[str, str]) -> Workspace:
        project = self._projects.get(root)
        if project is None or not project.follow(texts, files):
            project = self._projects[root] = Workspace(root, Disk(texts), self._cache, files=files)
            # A process with threads cannot safely fork workers.
            project.in_parallel, project.carry_on = False, self._carry_on
        return project
