import json

import pytest

from jaxlint import cli


@pytest.fixture(autouse=True, scope="session")
def _private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("JAXLINT_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture
def project(tmp_path, monkeypatch):
    """An empty repository as the working directory."""
    (tmp_path / ".git").mkdir()
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def command(capsys):
    """Run the command line in this process, and give its status, stdout and stderr."""

    def run(*args):
        try:
            status = cli.main([str(arg) for arg in args])
        except SystemExit as stop:
            status = stop.code
        return (status, *capsys.readouterr())

    return run


@pytest.fixture
def reported(command):
    """The findings for these arguments, as `path:line code`."""

    def run(*args):
        status, out, err = command("--output-format=json", *args)
        assert status in (0, 1), err
        return [f"{f['path']}:{f['line']} {f['code']}" for f in json.loads(out)["findings"]]

    return run
