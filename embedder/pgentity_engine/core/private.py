"""Every use of another package's private parts, each with what it gains over the public way.

pyproject.toml admits only the releases of numba that were tested with these.
"""

#: An option of numba's, for kernels, which allocate nothing. With it, matching two tables of 20,000 rows on
#: one thread takes 1.1 s, and without it 3.9 s.
NO_REFERENCE_COUNTS = {"_nrt": False}


def load_kernels_without_the_compiler() -> None:
    """A new process then gets through its first match in 0.3 s of processor time, and not 0.55 s.

    numba sets up its whole compiler, and SciPy, before it reads its cache. Only code that allocates needs any
    of that to run, and kernels never do. On a miss, the compiler sets itself up.
    """
    from numba.core.caching import Cache

    Cache.load_overload = Cache._load_overload
