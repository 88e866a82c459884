"""The limits on memory that Linux's control groups, v1 or v2, put on this process."""

import os

_PROCESS = "/proc/self"


class Group:
    def __init__(self, folder: str, version: int) -> None:
        self._folder, self._version = folder, version

    def limit(self) -> int | None:
        """In bytes. Past memory.high nothing is killed, but PostgreSQL would be slowed to a crawl."""
        if self._version == 1:
            # This counts the groups above, even those that a container cannot see.
            return self._statistics().get("hierarchical_memory_limit")
        limits = [line for name in ("max", "high") for line in _lines(f"{self._folder}/memory.{name}")]
        return min((int(limit) for limit in limits if limit != "max"), default=None)

    def used(self) -> int:
        """The bytes that Linux cannot take back, as it can cached files. Shared buffers are among them."""
        names = ("total_rss", "total_shmem") if self._version == 1 else ("anon", "shmem", "pagetables")
        statistics = self._statistics()
        return sum(statistics.get(name, 0) for name in names)

    def _statistics(self) -> dict[str, int]:
        return {name: int(value) for name, value in map(str.split, _lines(f"{self._folder}/memory.stat"))}


def groups() -> list[Group]:
    """The process's own group and those above it, each of which may have a limit."""
    paths: dict[str, str] = {}
    for line in _lines(f"{_PROCESS}/cgroup"):
        _, controllers, path = line.split(":", 2)
        paths |= dict.fromkeys(controllers.split(","), path)
    version, path = (1, paths["memory"]) if "memory" in paths else (2, paths.get("", "/"))
    for line in _lines(f"{_PROCESS}/mountinfo"):
        _, _, _, root, folder, *_, kind, _, options = line.split(" ")
        fits = kind == "cgroup2" if version == 2 else kind == "cgroup" and "memory" in options.split(",")
        # A container may mount only its own branch. systemd's names have backslashes, which are escaped here.
        root = root.replace("\\134", "\\").rstrip("/")
        if fits and f"{path}/".startswith(f"{root}/"):
            names = [name for name in path.removeprefix(root).split("/") if name]
            return [Group("/".join([folder, *names[:depth]]), version) for depth in range(len(names) + 1)]
    return []


def machine_memory() -> int:
    return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")


def usable_memory() -> int:
    """The machine's bytes, or the tightest limit."""
    return min(filter(None, [machine_memory(), *(group.limit() for group in groups())]))


def _lines(path: str) -> list[str]:
    """A file may be missing: on macOS, or in a group that does not control memory."""
    try:
        with open(path, "rb") as file:
            return [os.fsdecode(line.rstrip(b"\n")) for line in file]
    except OSError:
        return []
