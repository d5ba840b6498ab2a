"""The commands for the decision service and its store: serve, export and prune."""

import os
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from kinlearn.cli.terminal import say
from kinlearn.inputs import InputError
from kinlearn.service.settings import NETWORK_RATE_LIMIT, Settings, duration

if TYPE_CHECKING:
    from kinlearn.decider import Decider
    from kinlearn.service.store.database import Database

_EXTRA = {
    "fastapi",
    "httptools",
    "prometheus_client",
    "psycopg",
    "sqlalchemy",
    "starlette",
    "uvicorn",
}

Store = Annotated[str, Option(metavar="FILE_OR_URL", help="A SQLite file, or a postgresql:// URL.")]


def serve(
    store: Store,
    start: Annotated[
        Path | None,
        Option("--from", metavar="MODEL", help="The Decider that a new store starts with."),
    ] = None,
    host: Annotated[
        str, Option(metavar="ADDRESS", help="Any but loopback needs KINLEARN_TOKEN to be set.")
    ] = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65535, help="0 takes any free one.")] = 8000,
    window: Annotated[
        str, Option(metavar="DURATION", help="How long a reward may take, in s, m, h or d.")
    ] = "24h",
    default_reward: Annotated[
        float | None,
        Option(metavar="VALUE", help="What silence is worth. Without it, silence is not learned."),
    ] = None,
    control: Annotated[
        float,
        Option(
            metavar="SHARE", help="Play the first action listed this often, to measure the gain."
        ),
    ] = 0.0,
    keep: Annotated[
        str | None, Option(metavar="DURATION", help="Prune older decisions. [default: keep all]")
    ] = None,
    rate_limit: Annotated[
        int | None,
        Option(
            metavar="N",
            min=0,
            help="Requests a second; 0 is no limit. "
            f"[default: 0 on loopback, else {NETWORK_RATE_LIMIT}]",
        ),
    ] = None,
) -> None:
    """Serve decisions over HTTP, and learn from their rewards."""
    settings = Settings(
        window=duration("window", window),
        default_reward=default_reward,
        control=control,
        keep=None if keep is None else duration("keep", keep),
        host=host,
        token=os.environ.get("KINLEARN_TOKEN", "").strip(),
        rate_limit=rate_limit,
    )
    with _opened(store, must_exist=False) as database:
        from kinlearn.service import server
        from kinlearn.service.service import Service
        from kinlearn.service.store import journal
        from kinlearn.service.warming import warm_up

        with server.reserve(host, port) as listener:
            if not database.check():
                journal.create(database, _first_model(start)._to_bytes())
            elif start:
                say(f"{database.address} has its own model, so {start} is not used.", err=True)
            say("Starting. The first time, compiling takes a while.", err=True)
            warm_up()
            service = Service(database, settings)
            server.serve(service, listener, lambda url: say(f"Serving {database.address} at {url}"))


def export(
    store: Store,
    log: Annotated[
        Path | None, Option(metavar="PARQUET", help="Write the learned decisions here.")
    ] = None,
    model: Annotated[Path | None, Option(metavar="FILE", help="Write the model here.")] = None,
) -> None:
    """Write a service's log as Parquet, or its model as a file. The service may be running."""
    from kinlearn.storage.atomic import check_writable

    if not (log or model):
        raise InputError("say what to write: --log, --model or both")
    if log and log.suffix.lower() in (".csv", ".tsv", ".json", ".jsonl", ".xlsx"):
        raise InputError(f"--log writes Parquet; name it {log.with_suffix('.parquet')}")
    with _opened(store) as database:
        from kinlearn.service.export import export_log
        from kinlearn.service.replica import Replica

        taken = database.address.files()
        for path in filter(None, (log, model)):
            if check_writable(path) in taken:
                raise InputError(f"{path} is the store or the other output; name another file")
            taken.append(path.resolve())
        if log:
            say(*export_log(database.address, log))
        if model:
            decider = Replica(database).model
            decider.auto_refit = True
            decider.save(model)
            say(f"Wrote the model to {model}. It has learned {decider.rows:,} rewards.")


def prune(
    store: Store,
    older_than: Annotated[
        str, Option(metavar="DURATION", help="The age from which to delete, such as 90d.")
    ],
) -> None:
    """Delete old, closed decisions from a service's store. The model and the counts stay."""
    now, age = time.time(), duration("older_than", older_than)
    with _opened(store) as database:
        from kinlearn.service.store import decisions

        say(f"Decisions pruned: {decisions.prune(database, now - age, now):,}")


@contextmanager
def _opened(store: str, must_exist: bool = True) -> Iterator["Database"]:
    """The store. The block may import what the extra `serve` installs."""
    from kinlearn.storage.stores import StoreAddress

    try:
        from kinlearn.service.store.database import Database

        with closing(Database(StoreAddress.parse(store))) as database:
            if must_exist and not database.check():
                raise InputError(f"there is no store at {database.address}")
            yield database
    except ModuleNotFoundError as error:
        if error.name not in _EXTRA:
            raise
        raise InputError(
            f"this command needs {error.name}: install kinlearn with its extra, "
            "as in pip install '.[serve]'"
        ) from None


def _first_model(path: Path | None) -> "Decider":
    from kinlearn.decider import Decider
    from kinlearn.loading import load

    model = load(path) if path else Decider()
    if not isinstance(model, Decider):
        raise InputError(
            f"{path} holds a {type(model).__name__}, and the service needs a Decider; "
            "make one with kinlearn fit --decider"
        )
    return model
