"""The linker: an abstract interpreter that runs summaries, never code, and records facts."""
