"""Turn findings into the plan that a child follows."""

from collections.abc import Sequence

from jaxlint.launch.options import Options
from jaxlint.verify.instrument.protocol import Plan, Snippet
from jaxlint.verify.targets import Target


def make_plan(
    script: str,
    targets: Sequence[Target],
    options: Options,
    scratch: str,
    snippet: Snippet | None = None,
) -> Plan:
    per_call = {target.loop: target.per_call for target in targets if target.loop}
    loops = sorted(per_call)
    texts = {
        path: target.project.text(path)
        for target in targets
        for path in (script, target.site.path, (target.loop or target.site).path)
        if path
    }
    return {
        "script": script,
        "arguments": list(options.arguments),
        "snippet": snippet,
        "texts": texts,
        "loops": [
            {"path": loop.path, "position": loop.position, "per_call": per_call[loop]}
            for loop in loops
        ],
        "watches": [
            {
                "measure": target.measure,
                "site": {"path": target.site.path, "position": target.site.position},
                "loop": loops.index(target.loop) if target.loop else None,
                "within": [loops.index(loop) for loop in target.within if loop in per_call],
                "large_array_bytes": target.large_array_bytes,
            }
            for target in targets
        ],
        "scratch": scratch,
        "timeout": options.timeout,
        "trial_passes": 0,
    }
