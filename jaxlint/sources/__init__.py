"""Finding files and reading them: discovery, decoding, notebooks and `noqa`."""
