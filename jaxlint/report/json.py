"""`--output-format json`."""

import json
from collections.abc import Sequence
from dataclasses import asdict

from jaxlint.findings import Finding


def render(findings: Sequence[Finding]) -> str:
    return json.dumps({"version": 1, "findings": [asdict(f) for f in findings]}, indent=2) + "\n"
