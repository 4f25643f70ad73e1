"""Start a command and measure it, for `--run` and `--verify`."""
