"""The pool of workers, the table of operations that they perform, and their compiled kernels."""
