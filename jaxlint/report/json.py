"""`--output-format json`."""

import json
from collections.abc import Sequence
from dataclasses import asdict

from jaxlint.findings import Finding


def render(findings: Sequence[Finding], notes: Sequence[str], fixed: Sequence[Finding]) -> str:
    document: dict[str, object] = {"version": 1, "findings": [asdict(f) for f in findings]}
    more = {"notes": notes, "fixed": [asdict(finding) for finding in fixed]}
    return (
        json.dumps(document | {key: items for key, items in more.items() if items}, indent=2) + "\n"
    )
