"""Run the tutorial's code, and draw its pictures: python scripts/manual/pictures.py"""

import contextlib
import re
import tempfile
from pathlib import Path
from types import SimpleNamespace

import numpy as np
from matplotlib.ticker import PercentFormatter

from kinlearn.report.style import COLOURS, DASHES, GREY, new_figure, save_figure

DOCS = Path(__file__).parents[2] / "docs"


def run_tutorial():
    page, names = (DOCS / "tutorial.md").read_text(encoding="utf-8"), {}
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        exec("\n".join(re.findall(r"^```python\n(.*?)^```", page, re.DOTALL | re.M)), names)
    return SimpleNamespace(**names)


def save(figure, name):
    with (DOCS / "images" / f"tutorial-{name}.png").open("wb") as file:
        save_figure(figure, file, "png")


def learning(story):
    with new_figure(width=7, height=3.2) as (figure, [axes]):
        for place, label in enumerate(("together", "alone")):
            shares = getattr(story, label)
            days = np.arange(1, len(shares) + 1)
            axes.plot(days, shares, color=COLOURS[place], linestyle=DASHES[place])
            axes.text(days[-1] + 0.5, shares[-1], label, color=COLOURS[place], va="center")
        axes.set(xlabel="Day", xlim=(0, days[-1] + 5), ylim=(0.4, 1.02))
        axes.set_title("Expected sales, as a share of the most possible")
        axes.yaxis.set_major_formatter(PercentFormatter(1))
    save(figure, "learning")


def learned(story):
    cafes, tables = list(story.places), {}
    for weather in story.BY_WEATHER:
        tables[f"{weather.title()}: true"] = [story.true_chances(cafe, weather) for cafe in cafes]
        predicted = story.chain.predict(cafes, story.OFFERS, context={"weather": weather})
        tables[f"{weather.title()}: predicted"] = predicted
    each = len(cafes) // len(story.BY_PLACE)
    with new_figure(4, columns=4, height=3.6) as (figure, panels):
        for axes, (title, table) in zip(panels, tables.items(), strict=True):
            image = axes.imshow(table, cmap="Blues", vmin=0, vmax=0.32, aspect="auto")
            axes.set_xticks(range(len(story.OFFERS)), story.OFFERS, rotation=45, ha="right")
            axes.set(title=title, yticks=[])
            axes.grid(False)
        middles = np.arange(len(story.BY_PLACE)) * each + (each - 1) / 2
        panels[0].set_yticks(middles, [f"{each} {place}\ncafés" for place in story.BY_PLACE])
        figure.colorbar(image, ax=panels, format=PercentFormatter(1, 0), label="Chance of a sale")
    save(figure, "learned")


def newcomer(story):
    truth = story.USUAL * story.BY_PLACE["beach"] * story.BY_WEATHER["sun"]
    errors = story.expected - story.low, story.high - story.expected
    with new_figure(width=7, height=2.8) as (figure, [axes]):
        label = "predicted, with its 95% interval"
        axes.errorbar(
            story.expected, story.OFFERS, xerr=errors, fmt="o", color=COLOURS[0], label=label
        )
        axes.plot(truth, story.OFFERS, "x", color=GREY, markersize=9, label="a typical beach café")
        axes.set(title="The chance of a sale at the pier in the sun, before any visitor", xlim=0)
        axes.xaxis.set_major_formatter(PercentFormatter(1, 0))
        axes.invert_yaxis()
        figure.legend(loc="outside lower center", ncols=2)
    save(figure, "newcomer")


if __name__ == "__main__":
    story = run_tutorial()
    for draw in (learning, learned, newcomer):
        draw(story)
