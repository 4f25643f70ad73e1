"""The probe: runs a user's script in a child process, instrumented and guarded.

It runs in the user's interpreter, which may lack libcst and jaxlint, so it imports only the
standard library and, once the script has done so, JAX.
"""
