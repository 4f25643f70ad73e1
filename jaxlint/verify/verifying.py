"""`--verify`: give each finding its verdict."""

import os

from jaxlint.config import Configuration
from jaxlint.diagnose import sites
from jaxlint.engine.result import Result
from jaxlint.errors import UsageError
from jaxlint.findings import Finding, Verification
from jaxlint.launch.options import Options
from jaxlint.verify.guarded import Run, Verifier
from jaxlint.verify.targets import find_targets

_NOT_ANALYSED = Verification("unverified", "a file that cannot be analysed is not measured")


def verify(result: Result, configuration: Configuration, options: Options) -> dict[Finding, Run]:
    """Give each finding of `result` its verdict, and say what ran.

    A finding in an imported file is dropped if the named scripts turn out not to reach it.
    """
    options.environment.require()
    if options.keep_snippets:
        try:
            os.makedirs(options.keep_snippets, exist_ok=True)
        except OSError as error:
            raise UsageError(f"--keep-snippets {options.keep_snippets}: {error.strerror}") from None
    targets = find_targets(result, configuration)
    verifier = Verifier(targets, result.files, options)
    verifications = verifier.verify()
    result.findings = [
        sites.applied(finding, verifications.get(finding, _NOT_ANALYSED))
        for finding in result.findings
        if finding in verifications or finding not in targets
    ]
    return verifier.runs
