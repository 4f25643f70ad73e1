"""From text to facts: one summary per module, linked into one program."""
