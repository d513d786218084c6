"""Numba kernels. They do no bounds checking: callers must validate programs and shapes."""
