from jaxlint.cli import command

raise SystemExit(command())
