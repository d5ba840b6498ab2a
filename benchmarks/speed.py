"""Measure kinlearn beside its peers, and against each of its targets for speed and memory.

    make bench ARGS="peers mdps --seeds 10"

Only `peers`, `offers` and `mdps` need the peers. A missed target is printed, and is not an error.
"""

import argparse
import os
import resource
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from statistics import fmean, median
from tempfile import TemporaryDirectory

from contenders import BANDITS, MDP_LEARNERS

FIFTY_ROUNDS = """
import numpy as np, kinlearn as kl
rng, bandit = np.random.default_rng(0), kl.Bandit(seed=0)
for day in range(50):
    bandit.observe(bandit.choose(range(100), rng.normal(size=(20, 16))).id, rng.normal(size=100))
"""


def measure(function, *arguments, threads=1, **options):
    """Call a function of measurements.py in a new process, and add that process's peak memory."""
    for library in ("OPENBLAS", "MKL", "OMP", "NUMBA"):
        os.environ[f"{library}_NUM_THREADS"] = str(threads)
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(_call, function, arguments, options).result()


def _call(function, arguments, options):
    import measurements

    found = getattr(measurements, function)(*arguments, **options)
    unit = 1 if sys.platform == "darwin" else 1024
    return found | {"megabytes": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e6}


def header(*names):
    print("\n| " + " | ".join(names) + " |\n" + "|---" * len(names) + "|")


def row(*cells):
    print("| " + " | ".join(cells) + " |", flush=True)


def at_most(name, value, limit, unit=""):
    return name, f"{value:,.2f}{unit}", f"at most {limit:g}{unit}", _met(value <= limit)


def at_least(name, value, limit):
    return name, f"{value:,.2f} x", f"at least {limit:g} x", _met(value >= limit)


def noted(name, text):
    return name, text, "", ""


def _met(held):
    return "met" if held else "MISSED"


def rounds(seeds):
    """The default learner on low-rank tasks, against the bare product."""
    runs = [measure("bandit", "kinlearn", seed) for seed in seeds]
    bare = median(run["bare_round"] for run in runs)
    speed = median(run["speed"] for run in runs)
    typical = median(run["median_round"] for run in runs)
    yield noted("Decisions a second, refits included", f"{speed:,.0f}")
    yield noted("A round of 100 tasks: bare, median", f"{bare * 1e6:.0f}, {typical * 1e6:.0f} us")
    yield at_most("200 rounds, refits included, over bare", 100 / speed / bare, 20, " x")
    yield at_most("The median round over bare", typical / bare, 3, " x")
    yield noted("The slowest call", f"{max(run['slowest_call'] for run in runs) * 1e3:,.0f} ms")


def peers(seeds):
    """Every bandit on the same draws."""
    from kinlearn import intervals

    header("Bandit", "Regret", "Decisions a second", "Peak memory")
    regret, speed = {}, {}
    for name in BANDITS:
        runs = [measure("bandit", name, seed) for seed in seeds]
        regret[name] = [run["regret"] for run in runs]
        speed[name] = median(run["speed"] for run in runs)
        memory = f"{max(run['megabytes'] for run in runs):,.0f} MB"
        row(name, f"{intervals.mean(regret[name])}", f"{speed[name]:,.0f}", memory)
    fastest = max((name for name in BANDITS if "kinlearn" not in name), key=speed.get)
    batched, single = speed["kinlearn"], speed["kinlearn, one request at a time"]
    ratio = intervals.ratio(regret["kinlearn"], regret["Vowpal Wabbit"])
    yield "Regret over Vowpal Wabbit's", f"{ratio:.2f}", "at most 0.7", _met(ratio.value <= 0.7)
    yield at_least("Decisions a second over Vowpal Wabbit's", batched / speed["Vowpal Wabbit"], 40)
    yield at_least(f"The same over the fastest peer's, {fastest}", batched / speed[fastest], 3)
    yield at_least("One request at a time over the fastest peer", single / speed[fastest], 2)


def offers(seeds):
    """`Decider` and Vowpal Wabbit on clicks."""
    from named_peers import OFFERS_LEARNERS

    header("Learner", "Decisions a second", "Peak memory")
    speed = {}
    for name in OFFERS_LEARNERS:
        runs = [measure("offers", name, seed) for seed in seeds]
        speed[name] = median(run["speed"] for run in runs)
        row(name, f"{speed[name]:,.0f}", f"{max(run['megabytes'] for run in runs):,.0f} MB")
    batched, single, *_ = speed.values()
    for peer in list(speed)[2:]:
        yield at_least(f"Decider in batches over {peer}", batched / speed[peer], 20)
        yield at_least(f"Decider, one request at a time, over {peer}", single / speed[peer], 1)


def million(seeds):
    """A million tasks that play five rounds each, in batches of 20,000."""
    found = measure("crowd", tasks=1_000_000, rounds=5)
    yield at_most("A million tasks of 5 rows: peak memory", found["megabytes"] / 1e3, 3, " GB")
    yield noted("A million tasks: decisions a second", f"{found['speed']:,.0f}")


def width(seeds):
    """60 tasks for 30 rounds, with few features and with as many as a text embedding."""
    narrow, wide = (measure("sized", tasks=60, rounds=30, dimension=size) for size in (96, 768))
    yield at_most("d = 768: a decision over one at 96", narrow["speed"] / wide["speed"], 20, " x")
    yield noted("d = 768: decisions a second", f"{wide['speed']:,.0f}")


def tasks(seeds):
    """100,000 tasks in one batch, beside 1,000."""
    few, many = (measure("sized", tasks=count, rounds=20) for count in (1_000, 100_000))
    yield at_most("100,000 tasks: peak memory", many["megabytes"] / 1e3, 2.5, " GB")
    yield at_most(
        "100,000 tasks: a decision over one at 1,000", few["speed"] / many["speed"], 3, " x"
    )
    yield noted("100,000 tasks: decisions a second", f"{many['speed']:,.0f}")
    yield noted("100,000 tasks: the slowest call", f"{many['slowest_call']:,.1f} s")


def shapes(seeds):
    """Many features and many candidates. Scoring takes K d^2 multiplications."""
    usual, wide = (measure("sized", dimension=size) for size in (32, 256))
    few, many = (measure("sized", candidates=count, shared=True) for count in (20, 10_000))
    yield at_most("d = 256: a decision over one at 32", usual["speed"] / wide["speed"], 64, " x")
    yield at_most(
        "10,000 shared candidates: the same over 20", few["speed"] / many["speed"], 500, " x"
    )
    share = (many["megabytes"] - few["megabytes"]) / (100 * 10_000 * 32 * 8 / 1e6)
    yield at_most("10,000 shared candidates: added memory over an (n, K, d) copy", share, 0.5, " x")


def mdps(seeds):
    """Every MDP learner on the same draws."""
    header("MDP learner", "Regret", "Steps a second", "Peak memory")
    speed = {}
    for name in MDP_LEARNERS:
        run = measure("mdp", name, seeds)
        speed[name] = run["speed"]
        row(
            name,
            f"{fmean(run['regrets']):.1f}",
            f"{run['speed']:,.0f}",
            f"{run['megabytes']:.0f} MB",
        )
    for ours, theirs, limit in (("LSVI-UCB", "LSVI-UCB", 300), ("UC-MatrixRL", "UCBVI", 20)):
        gain = speed[f"kinlearn {ours}"] / speed[f"rlberry {theirs}"]
        yield at_least(f"{ours} steps a second over rlberry's {theirs}", gain, limit)
    unknown = speed["kinlearn UC-MatrixRL, rewards unknown"]
    for theirs in ("UCBVI", "UCBVI-RTDP"):  # which are not told the rewards either
        gain = unknown / speed[f"rlberry {theirs}"]
        yield noted(f"The same with rewards unknown, over rlberry's {theirs}", f"{gain:,.2f} x")


def cores(seeds):
    """Two cores over one, by the wall clock, so the machine must be otherwise idle."""
    sizes = {"clock": "perf_counter", "tasks": 20_000, "rounds": 30}
    one, two = (measure("sized", threads=count, **sizes) for count in (1, 2))
    gain = one["median_round"] / two["median_round"]
    yield at_least("Two cores: the median round of 20,000 tasks", gain, 1.6)
    yield at_least("Two cores: all 30 rounds, refits included", two["speed"] / one["speed"], 1.5)


def workers(seeds):
    """An experiment in two processes over one, by the wall clock."""
    measure("experiment", 1, seeds=1)  # compiles
    one, two = (measure("experiment", count, seeds=20)["seconds"] for count in (1, 2))
    yield at_least(f"Two cores: an experiment of {one:.0f} s", one / two, 1.6)


def start(seeds):
    """New processes, by the wall clock: the best of five."""
    first_decision = "import kinlearn as kl; kl.Bandit().choose('a', [[1, 0], [0, 1]])"
    for name, arguments in (
        ("`import kinlearn`", ["-c", "import kinlearn"]),
        ("`kinlearn --help`", ["-m", "kinlearn", "--help"]),
        ("A first decision, with kernels cached", ["-c", first_decision]),
    ):
        times = []
        for _ in range(5):
            began = time.perf_counter()
            subprocess.run([sys.executable, *arguments], check=True, stdout=subprocess.DEVNULL)
            times.append(time.perf_counter() - began)
        yield noted(name, f"{min(times):.2f} s")


def install(seeds):
    """The README's first example in a new process with nothing compiled, by the wall clock."""
    readme = (Path(__file__).parents[1] / "README.md").read_text(encoding="utf-8")
    examples = {"The README's first example": readme.split("```python\n")[1].split("```")[0]}
    for name, example in (examples | {"50 rounds of `Bandit()`": FIFTY_ROUNDS}).items():
        with TemporaryDirectory() as folder:
            began, empty = time.perf_counter(), os.environ | {"NUMBA_CACHE_DIR": folder}
            command = [sys.executable, "-c", example]
            subprocess.run(command, check=True, cwd=folder, env=empty, stdout=subprocess.DEVNULL)
            yield at_most(f"{name}, compiling", time.perf_counter() - began, 10, " s")


SECTIONS = {
    part.__name__: part
    for part in (
        peers,
        offers,
        rounds,
        million,
        width,
        tasks,
        shapes,
        mdps,
        cores,
        workers,
        start,
        install,
    )
}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("sections", nargs="*", help=f"by default all: {', '.join(SECTIONS)}")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--first-seed", type=int, default=1000)
    options = parser.parse_args()
    if options.seeds < 1 or not set(options.sections) <= set(SECTIONS):
        parser.error(f"name at least one seed, and sections among {', '.join(SECTIONS)}")
    seeds = range(options.first_seed, options.first_seed + options.seeds)
    results = [line for name in options.sections or SECTIONS for line in SECTIONS[name](seeds)]
    header("Measure", "Result", "Target", "")
    for line in results:
        row(*line)


if __name__ == "__main__":
    main()
