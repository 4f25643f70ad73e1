"""The probe: measures the user's code from inside its process.

It runs in the user's interpreter, which may be as old as Python 3.9 and may lack libcst and
jaxlint, so it imports only the standard library and, once the user's code has done so, JAX.
"""
