"""The `kinlearn` command."""

import io
import sys
import warnings
from typing import Annotated

import typer

from kinlearn.cli import experiments, logs, serve
from kinlearn.cli.terminal import say
from kinlearn.inputs import InputError

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)

for command in (
    experiments.demo,
    experiments.compare,
    experiments.run,
    experiments.report,
    logs.fit,
    logs.evaluate,
    logs.recommend,
    logs.inspect,
    serve.serve,
    serve.export,
    serve.prune,
):
    app.command()(command)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        typer.echo(f"kinlearn {version('kinlearn')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool,
        typer.Option("--version", help="Print the version.", callback=_print_version),
    ] = False,
) -> None:
    """Bandits and MDPs that learn what many related tasks share. Start with `kinlearn demo`."""


def main(arguments: list[str] | None = None) -> None:
    """Run a command. A user's mistake ends it with one line and status 1, not a traceback."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # a name must not stop a terminal that lacks it
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_: say(f"Warning: {message}", err=True)
            app(arguments, prog_name="kinlearn")
    except (InputError, OSError) as error:
        message = str(error)
        if isinstance(error, OSError) and error.filename and error.strerror:
            message = f"{error.filename}: {error.strerror}"
        say(f"Error: {' '.join(message.splitlines())}", err=True)
        sys.exit(1)
    except MemoryError as error:
        say(f"Error: out of memory. {error}".strip(), err=True)
        sys.exit(1)
