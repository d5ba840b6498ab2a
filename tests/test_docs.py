"""The manual's examples run, its links lead somewhere, and it lists every public name."""

import os
import re
import shlex
import shutil
import signal
import socket
import subprocess
import sys
from contextlib import suppress
from importlib import import_module
from pathlib import Path

import pytest
from public import surface
from typer.main import get_command

from kinlearn import offline
from kinlearn.cli.main import app

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("[A-Z]*.md"), *ROOT.glob("docs/**/*.md")])

# These install, take minutes or reach other machines, so only their names and flags are checked.
NOT_RUN = re.compile(
    r"\b(pip|make|pytest|dask) |benchmarks/|scripts/|kinlearn (demo|run) |--host|--scheduler"
)
SHORTER = {
    "python examples/shop.py": "python examples/shop.py --url $URL --visitors 600 && sleep 3",
    "kinlearn compare": "kinlearn compare --seeds 2 --workers 1",
}
# A reader starts the service in another terminal. Here it runs in the background, on a free port.
SHELL = r"""
set -e
python() { "$PYTHON" "$@"; }
curl() { command curl --silent --show-error --fail-with-body --noproxy '*' "$@"; }
kinlearn() {
    if [ "$1" != serve ]; then python -m kinlearn "$@"; return; fi
    if [ -n "$SERVICE" ]; then kill "$SERVICE"; wait "$SERVICE" || true; fi
    "$PYTHON" -m kinlearn "$@" --port "${URL##*:}" &
    SERVICE=$!
    until curl "$URL/healthz" 2>/dev/null; do kill -0 "$SERVICE"; sleep 0.2; done
}
"""


def text(page):
    return page.read_text(encoding="utf-8")


def examples(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", text(page), re.DOTALL | re.MULTILINE)


def commands(page):
    return "".join(examples(page, "sh")).replace("\\\n", " ").splitlines()


def runnable(page):
    return [line for line in commands(page) if not NOT_RUN.search(f"{line} ")]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", text(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def label(page):
    return page.relative_to(ROOT).as_posix()


def write_the_readers_files(folder, page):
    """The examples, and small files under the names that the pages give to the reader's own."""
    shutil.copytree(ROOT / "examples", folder / "examples")
    header, *rows = text(ROOT / "examples/store_log.csv").splitlines()
    tables = {f"{name}.csv": [header, *rows[k::3]] for k, name in enumerate(("jan", "feb", "mar"))}
    cells = [f"t{i},a{j},{(i * j) % 7 + j}" for i in range(8) for j in range(12)]
    tables["rewards.csv"] = ["task,action,reward", *cells]
    tables["actions.csv"] = ["action,size", *(f"a{j},{j / 2}" for j in range(12))]
    tables["tasks.csv"] = ["task,region", *(f"t{i},r{i % 2}" for i in range(8))]
    for name, lines in tables.items():
        (folder / name).write_text("\n".join(lines), encoding="utf-8")
    for model, log in ("north.npz", "jan.csv"), ("south.npz", "feb.csv"):
        if model in text(page):
            offline.fit(offline.Log(folder / log)).save(folder / model)


def run_in_shell(script, folder):
    with socket.create_server(("127.0.0.1", 0)) as free:
        url = f"http://127.0.0.1:{free.getsockname()[1]}"
    for old, new in (SHORTER | {"http://127.0.0.1:8000": "$URL"}).items():
        script = script.replace(old, new)
    settings = os.environ | {"PYTHON": sys.executable, "URL": url, "SERVICE": ""}
    settings |= {"no_proxy": "*", "KINLEARN_TOKEN": ""}  # as on a reader's machine with neither
    with (folder / "output.txt").open("w") as output:
        options = {"cwd": folder, "env": settings, "stdout": output, "stderr": output}
        shell = subprocess.Popen(["bash", "-xc", SHELL + script], start_new_session=True, **options)
    try:
        assert shell.wait(timeout=600) == 0, text(folder / "output.txt")[-3000:]
    finally:
        with suppress(ProcessLookupError):
            os.killpg(shell.pid, signal.SIGKILL)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if examples(page, "python") or runnable(page)], ids=label
)
def test_the_examples_run(page, tmp_path):
    """A page's Python runs as one program, and then its commands in order."""
    write_the_readers_files(tmp_path, page)
    (tmp_path / "page.py").write_text("\n".join(examples(page, "python")), encoding="utf-8")
    run_in_shell("\n".join(["python page.py", *runnable(page)]), tmp_path)


@pytest.mark.parametrize("page", list(filter(commands, PAGES)), ids=label)
def test_the_commands_that_are_not_run_name_what_exists(page):
    group, targets = get_command(app), re.findall(r"^([\w-]+):", text(ROOT / "Makefile"), re.M)
    for line in set(commands(page)) - set(runnable(page)):
        words = shlex.split(line, comments=True)
        if "kinlearn" in words:
            name, *arguments = words[words.index("kinlearn") + 1 :]
            group.commands[name].make_context(name, arguments)
        elif words[0] == "make":
            assert words[1] in targets, line
        for path in re.findall(r"(?:benchmarks|scripts|tests)/[\w/.]+", line):
            assert (ROOT / path).exists(), line


@pytest.mark.parametrize("page", PAGES, ids=label)
def test_the_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", text(page)):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


@pytest.mark.parametrize("package", surface.PACKAGES)
def test_the_reference_lists_every_public_name(package):
    listed = set(re.findall(r"\w+", " ".join(re.findall(r"`(.*?)`", text(ROOT / "docs/api.md")))))
    assert set(import_module(f"kinlearn{package}").__all__) <= listed


def test_importing_loads_no_heavy_library():
    script = "import sys, kinlearn.cli.main; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"numba", "scipy", "matplotlib", "duckdb", "pydantic"} & set(loaded)
