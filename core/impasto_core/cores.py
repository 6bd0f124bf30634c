"""How many processor cores this process may use, and keeping the numerical libraries' threads within them."""

import math
import os
from pathlib import Path

CGROUPS = Path("/sys/fs/cgroup")
OWN_CGROUPS = Path("/proc/self/cgroup")

# How long a waiting thread of GNU OpenMP, which PyTorch uses on Linux, spins before it sleeps. This count takes about
# a tenth of a millisecond, which bridges the gaps between operators. The default of 300,000 takes several
# milliseconds, and on a busy machine every operator then spends that long keeping its own threads off the core.
SPIN_COUNT = 3000

# Whether the user has chosen the number of threads. It is read before `configure_thread_pools` may set the variable.
THREADS_ARE_CHOSEN = bool(os.environ.get("OMP_NUM_THREADS"))


def allowed_cores() -> set[int]:
    """Return the numbers of the logical cores on which this process may run."""
    if hasattr(os, "sched_getaffinity"):
        return os.sched_getaffinity(0)
    return set(range(os.cpu_count() or 1))


def usable_cores() -> int:
    """Return how many threads can run at once. In a container this may be far fewer than `os.cpu_count()`."""
    return max(1, math.floor(min(len(allowed_cores()), _cpu_quota())))


def configure_thread_pools() -> None:
    """Set the variables that OpenMP and BLAS read as they load, unless the user has. Call this before they load."""
    if "OMP_WAIT_POLICY" not in os.environ:
        os.environ.setdefault("GOMP_SPINCOUNT", str(SPIN_COUNT))
    # The libraries know which cores are allowed, but not of a quota.
    cores = usable_cores()
    if not THREADS_ARE_CHOSEN and cores < len(allowed_cores()):
        os.environ["OMP_NUM_THREADS"] = str(cores)


def _cpu_quota() -> float:
    """Return the tightest CPU quota of this process's Linux control groups and their ancestors, in cores."""
    if not OWN_CGROUPS.exists():
        return math.inf
    quotas = [math.inf]
    for line in OWN_CGROUPS.read_text().splitlines():
        _, controllers, name = line.split(":", 2)
        # Version 2 has one tree, whose line names no controller. Version 1 has a tree for each controller.
        if controllers and "cpu" not in controllers.split(","):
            continue
        tree = CGROUPS / "cpu" if controllers else CGROUPS
        group = Path(name.lstrip("/"))
        quotas += [_quota_in(tree / folder) for folder in (group, *group.parents)]
    return min(quotas)


def _quota_in(group: Path) -> float:
    """Return one control group's own quota. A container sees its group as the tree's root, so `group` may not exist."""
    try:
        if (group / "cpu.max").exists():
            quota, period = (group / "cpu.max").read_text().split()
        else:
            quota = (group / "cpu.cfs_quota_us").read_text().strip()
            period = (group / "cpu.cfs_period_us").read_text()
    except OSError:
        return math.inf
    return math.inf if quota in ("max", "-1") else int(quota) / int(period)
