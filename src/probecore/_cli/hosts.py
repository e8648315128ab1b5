"""The machines of a command that takes several."""

from argparse import Namespace

from probecore._check.host_memory import with_host_limit
from probecore._cli.machine import (
    read_inventory,
    refuse_verify,
    saved_sources,
    warn_of_problems,
    warn_of_text,
)
from probecore._cli.terminal import warn
from probecore._discovery.plugins import installed
from probecore._model.errors import InputError
from probecore._model.inventory import Inventory
from probecore._probe.api import take_inventory
from probecore._saved.loading import read_inventories, with_backends
from probecore._saved.paths import host_label


def read_hosts(args: Namespace) -> tuple[list[tuple[str, Inventory]], bool]:
    """Each host by name, and whether a file had to be skipped."""
    if not (sources := saved_sources(args)):
        inventory = read_inventory(args)
        return [(inventory.host.name or "this machine", inventory)], False
    refuse_verify(args)
    hosts: dict[str, Inventory] = {}
    errors = []
    for path, result in read_inventories(sources):
        if isinstance(result, InputError):
            errors.append(result)
        else:
            # The CPU states the limit, and --backend may be about to leave the CPU out.
            inventory = with_host_limit(result) if args.backend else result
            hosts[host_label(result.host.name, path, hosts)] = warn_of_problems(inventory)
    for error in errors if hosts else errors[:-1]:
        warn(str(error))
    if not hosts:
        raise errors[-1]
    narrowed = with_backends(args.backend, *hosts.values())
    for inventory in narrowed:
        warn_of_text(inventory)
    return list(zip(hosts, narrowed, strict=True)), bool(errors)


def with_live_limit(
    hosts: list[tuple[str, Inventory]], args: Namespace
) -> list[tuple[str, Inventory]]:
    """This machine's memory limit binds its devices even if --backend has left the CPU out."""
    if saved_sources(args) or "cpu" in (args.backend or ["cpu"]):
        return hosts
    ((name, inventory),) = hosts
    if "cpu" not in installed().backends or not any(item.shares_host_memory for item in inventory):
        return hosts
    cpus = take_inventory("cpu", args.refresh, args.timeout, verify=False, isolate=True)
    return [(name, with_host_limit(inventory, cpus))]
