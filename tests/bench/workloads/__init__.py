"""Every workload by name, and the groups that `--workloads` takes."""

from . import compared, confinement, listing, projects, sandbox, shared_daemon, tenfold, worktrees

COMPARED = confinement.WORKLOADS | compared.WORKLOADS
ALONE = (
    projects.WORKLOADS
    | sandbox.WORKLOADS
    | shared_daemon.WORKLOADS
    | listing.WORKLOADS
    | tenfold.WORKLOADS
    | worktrees.WORKLOADS
)
WORKLOADS = COMPARED | ALONE
GROUPS = {"compared": list(COMPARED), "alone": list(ALONE), "all": list(WORKLOADS)}
