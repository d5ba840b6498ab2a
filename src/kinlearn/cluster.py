"""A connection to the user's Dask cluster."""

from importlib.metadata import version
from typing import Any

from kinlearn.inputs import InputError

_CONNECT_SECONDS = 10
_MUST_MATCH = ("distributed", "kinlearn")


def connect(address: str) -> Any:
    """A Dask client, to be closed by a `with` block. It never starts a cluster of its own."""
    try:
        from distributed import Client
    except ImportError:
        raise InputError("a scheduler needs Dask: pip install 'kinlearn[dask]'") from None
    if not isinstance(address, str) or not address.strip():
        raise InputError("scheduler must be an address, such as tcp://127.0.0.1:8786")
    # Made in two steps, so that a client that got only half way can still be closed.
    client = Client.__new__(Client)
    try:
        client.__init__(address, timeout=_CONNECT_SECONDS, set_as_default=False)  # type: ignore[misc]
    except (OSError, ValueError) as error:
        raise InputError(f"no Dask scheduler answers at {address}: {error}") from None
    except TypeError as error:  # how an older scheduler refuses a newer client's first request
        client.close()  # type: ignore[no-untyped-call]
        raise InputError(
            f"the Dask scheduler at {address} does not understand distributed "
            f"{version('distributed')} ({error}). Install the same versions everywhere"
        ) from None
    return client


def version_differences(client: Any) -> str:
    """How the cluster's software differs from ours, as advice; or nothing."""
    found = client.get_versions(packages=["kinlearn"])
    ours = _versions(found["client"])
    machines = [("the scheduler", found["scheduler"])]
    machines += [("a worker", worker) for worker in found["workers"].values()]
    differences = dict.fromkeys(
        f"{machine} has {name} {theirs} and not {ours[name]}"
        if theirs
        else f"{machine} lacks {name}"
        for machine, report in machines
        for name, theirs in _versions(report).items()
        if theirs != ours[name]
    )
    return f"{', '.join(differences)}. Install the same versions everywhere" if differences else ""


def killed_its_worker(error: BaseException) -> bool:
    """Whether Dask gave up on a task because the workers that held it died."""
    return type(error).__name__ == "KilledWorker"  # by name, since Dask may not be installed


def _versions(report: Any) -> dict[str, str | None]:
    packages = report["packages"]
    python = ".".join(packages["python"].split(".")[:2])
    return {"Python": python} | {name: packages.get(name) for name in _MUST_MATCH}
