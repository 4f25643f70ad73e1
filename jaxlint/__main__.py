"""The process around the command line."""

import gc


def command() -> int:
    # Collecting a linked program, if only just before the exit, would waste a second.
    gc.disable()
    try:
        from jaxlint.cli import main

        return main()
    except KeyboardInterrupt:
        return 130
    finally:
        gc.freeze()


if __name__ == "__main__":
    raise SystemExit(command())
