"""`--output-format json`."""

import json
from collections.abc import Sequence
from dataclasses import asdict

from jaxlint.findings import Finding


def render(findings: Sequence[Finding], notes: Sequence[str]) -> str:
    document: dict[str, object] = {"version": 1, "findings": [asdict(f) for f in findings]}
    return json.dumps(document | ({"notes": notes} if notes else {}), indent=2) + "\n"
