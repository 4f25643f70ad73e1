"""Keep a script from changing the user's files. This runs inside the child, but for `choice`."""
