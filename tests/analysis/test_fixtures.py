"""Each fixture gets exactly the findings that its comments expect."""

import ast
import io

import pytest
from support import FIXTURES, expectations, found, write

import jaxlint
from jaxlint import catalogue

ALL = sorted(FIXTURES.glob("JXL*/*.py"))
BAD = [path for path in ALL if path.stem.endswith("_bad")]


def name(path):
    return f"{path.parent.name}/{path.name}"


def selection(path):
    return ["JXL0", "JXL1", *({path.parent.name} & catalogue.OPT_IN)]


@pytest.mark.parametrize("path", ALL, ids=name)
def test_findings_are_the_expected_ones(path):
    text = path.read_text()
    assert found(text, path.name, selection(path)) == expectations(text)


def test_every_rule_has_a_bad_fixture_with_a_repaired_twin():
    assert {path.parent.name for path in BAD} == set(catalogue.NAMES) - {"JXL001"}
    assert all(path.with_name(path.name.replace("_bad", "_good")).exists() for path in BAD)


def split(text):
    """Give each top-level definition a module of its own, which imports all before it."""
    lines = io.StringIO(text).readlines()
    files, pending, start = {}, "", 0
    for statement in ast.parse(text).body:
        pending += "".join(lines[start : statement.end_lineno])
        start = statement.end_lineno
        if isinstance(statement, ast.FunctionDef | ast.ClassDef):
            module = f"part{len(files)}"
            files[f"pkg/{module}.py"] = pending
            defined = [n.name for n in ast.parse(pending).body if hasattr(n, "name")]
            pending = f"from pkg.{module} import *\nfrom pkg.{module} import {defined[-1]}\n"
    return {**files, "main.py": pending, "pkg/__init__.py": "", "pyproject.toml": ""}


@pytest.mark.parametrize("path", [p for p in ALL if p.stem.endswith(("_bad", "_good"))], ids=name)
def test_findings_survive_a_split_over_several_files(path, tmp_path, monkeypatch):
    files = split(path.read_text())
    write(tmp_path, files)
    monkeypatch.chdir(tmp_path)
    findings = jaxlint.lint_paths(["."], select=selection(path))
    expected = {(file, *mark) for file, text in files.items() for mark in expectations(text)}
    assert {(f.path, f.line, f.code) for f in findings} == expected
