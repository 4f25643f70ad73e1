"""Which comments hide a finding."""

import pytest
from support import FRESH_JIT, found, run, write

FINDING = {(4, "JXL101")}


@pytest.mark.parametrize(
    ("line", "hides"),
    [
        ("# flake8: noqa", True),
        ("# flake8: noqa: E501, JXL101", True),
        ("# flake8: noqa: JXL1", True),
        ("# flake8: noqa: E501", False),
        ("# flake8: noqa E501", False),
        ("# flake8: noqa: JXL102", False),
        ("# flake8: noqa: line-too-long", False),
        ('"""Write\n# flake8: noqa\nat the top."""', False),
    ],
)
def test_a_line_for_the_whole_file_hides_what_it_names(line, hides):
    assert found(f"{FRESH_JIT}{line}\n") == (set() if hides else FINDING)


@pytest.mark.parametrize(
    ("end", "hides"),
    [
        ("  # noqa", True),
        ("  # noqa because it is a demo", True),
        ("  # noqa:  JXL101", True),
        ("  # noqa: E501  # noqa: JXL101", True),
        ("  # noqa:  E501", False),
        ("  # noqa : E501", False),
        ("  # noqa E501", False),
        ("  # noqa: unused-import", False),
        ("  # noqa: E501 unlike JXL101", False),
        (', print("# noqa")', False),
        (', """\n# noqa: JXL101\n"""', False),
    ],
)
def test_a_comment_on_the_line_hides_what_it_names(end, hides):
    assert found(FRESH_JIT.replace("(1.0)", f"(1.0){end}")) == (set() if hides else FINDING)


@pytest.mark.parametrize("end", [', print("# noqa: E501")', "  # noqa: unused-import"])
def test_a_comment_is_added_beside_what_only_looks_like_one(project, command, end):
    text = FRESH_JIT.replace("(1.0)", f"(1.0){end}")
    write(project, {"a.py": text})
    assert (command("--add-noqa")[0], command()[0]) == (0, 0)
    assert (project / "a.py").read_text() == f"{text.rstrip()}  # noqa: JXL101\n"


def test_under_flake8_flake8_decides(project, reported):
    write(project, {"a.py": f"{FRESH_JIT}# flake8: noqa: E501\n"})
    assert reported() == ["a.py:4 JXL101"]
    assert run("flake8", "--isolated", "a.py", cwd=project).stdout == ""
