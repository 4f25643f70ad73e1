"""The pages stay in step with the rules, and their examples do what they say."""

import re

import jax
import pytest
from oracle import constant_bytes, cost
from support import ROOT, found

import jaxlint
from jaxlint import catalogue

HEADINGS = ["What it reports", "Why", "Example", "Instead", "When it stays quiet"]
RULES = sorted(set(catalogue.NAMES) - {"JXL001"})


def examples(code):
    bad, good = re.findall(r"```python\n(.*?)```", catalogue.explain(code), re.DOTALL)
    return bad, good


def test_each_page_has_a_rule():
    assert {page.stem for page in (ROOT / "rules").iterdir()} == set(catalogue.NAMES)


@pytest.mark.parametrize("code", catalogue.NAMES)
def test_the_page_is_whole_and_its_examples_are_linted_as_it_says(code, command):
    page = command("--explain", code.lower())[1]
    assert page.startswith(f"# {code}: {catalogue.NAMES[code]}\n")
    assert re.findall(r"^## (.*)", page, re.MULTILINE)[:5] == HEADINGS
    assert f"[{code}](rules/{code}.md)" in (ROOT / "README.md").read_text()
    bad, good = examples(code)
    expected = [] if code == "JXL131" else [code]
    assert [reported for _, reported in found(bad, select=["JXL1", code])] == expected
    assert found(good, select=["JXL"]) == set()


@pytest.mark.parametrize("code", ["JXL101", "JXL102", "JXL111", "JXL112", "JXL121"])
def test_the_example_has_a_fix(code):
    [finding] = jaxlint.lint_source(examples(code)[0])
    assert finding.fix, finding.no_fix


@pytest.mark.parametrize("code", RULES)
def test_the_remedy_costs_less_than_the_example(code, capsys):
    bad, good = (re.sub(r"\b30\)", "5)", text) for text in examples(code))
    if code == "JXL901":
        bad, good = (text + "for _ in range(5): normalise(jnp.eye(2))" for text in (bad, good))
    measured = []
    for text in (good, bad):
        jax.clear_caches()
        namespace = {}
        counts = cost(text, namespace)
        measured.append((counts, namespace))
    (remedy, remedied), (example, faulty) = measured
    if code == "JXL114":
        with pytest.raises(jax.errors.UnexpectedTracerError):
            faulty["activations"][0] + 1
        assert remedied["hidden"].shape == (8,)
    elif code in ("JXL112", "JXL902"):
        name = "nearest" if code == "JXL112" else "predict"
        assert constant_bytes(lambda: faulty[name](jax.numpy.ones(1024))) >= 4 << 20
    elif code in ("JXL111", "JXL113", "JXL121", "JXL903"):
        assert example.arrays > remedy.arrays
    else:
        assert example.compiles > remedy.compiles
