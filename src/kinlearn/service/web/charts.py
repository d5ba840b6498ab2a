"""The page's charts, as SVG paths in a box of 100 by 100 that the browser stretches."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

from kinlearn.service.store.tallies import BARS

_MINUTE, _HOUR, _DAY = 60, 3600, 86400
# Each is a whole number of the grain that tallies have at BARS times its age.
_WIDTHS = (
    *(1, 2, 5, 10, 20, 30),
    *(_MINUTE * n for n in (1, 2, 5, 10, 20, 30)),
    *(_HOUR * n for n in (1, 2, 4, 8, 12)),
    *(_DAY * n for n in (1, 2, 7, 14, 30, 90)),
)


@dataclass(frozen=True)
class Timeline:
    """Stretches of `width` seconds, from `start` up to `end`."""

    start: int
    end: int
    width: int

    @classmethod
    def between(cls, first: float, last: float) -> "Timeline":
        width = next((w for w in _WIDTHS if last - first < BARS * w), _WIDTHS[-1])
        start = int(first) // width * width
        return cls(start, max((int(last) // width + 1) * width, start + BARS // 4 * width), width)

    def x(self, time: float) -> float:
        return round(min(max(100 * (time - self.start) / (self.end - self.start), 0), 100), 2)

    def labels(self) -> list[str]:
        form = "%H:%M:%S" if self.width < _MINUTE else "%d %b %H:%M"
        form = form if self.width < _DAY else "%d %b %Y"
        return [datetime.fromtimestamp(time, UTC).strftime(form) for time in (self.start, self.end)]


@dataclass(frozen=True)
class Chart:
    paths: dict[str, str]  # by the name of their style
    ticks: list[str]  # evenly spaced, from the top
    times: list[str]


def bars(timeline: Timeline, heights: Mapping[int, float]) -> Chart:
    axis = _Axis([0, *heights.values()], least_step=1)
    gap = timeline.width / 10
    path = "".join(
        f"M{timeline.x(time + gap)} 100V{axis.y(height)}"
        f"H{timeline.x(time + timeline.width - gap)}V100Z"
        for time, height in heights.items()
    )
    return Chart({"bars": path}, axis.ticks(), timeline.labels())


def lines(timeline: Timeline, series: Mapping[str, Mapping[float, float]]) -> Chart | None:
    values = [value for points in series.values() for value in points.values()]
    if not values:
        return None
    axis, paths = _Axis(values), {}
    for name, points in series.items():
        if places := [f"{timeline.x(time)} {axis.y(value)}" for time, value in points.items()]:
            paths[f"line {name}"] = "M" + "L".join(places)
            paths[f"dots {name}"] = "".join(f"M{place}h0" for place in places)
    return Chart(paths, axis.ticks(), timeline.labels())


class _Axis:
    """A range with round ends that holds the values."""

    def __init__(self, values: Sequence[float], least_step: float = 1e-12) -> None:
        low, high = min(values), max(values)
        rough = max((high - low) / 4 or abs(high) / 4 or 1, abs(high) * 1e-4, least_step)
        power = 10.0 ** math.floor(math.log10(rough))
        self._step = next(n * power for n in (1, 2, 5, 10) if n * power >= rough)
        self._low = math.floor(low / self._step)
        self._high = max(math.ceil(high / self._step), self._low + 1)

    def y(self, value: float) -> float:
        return round(100 * (self._high - value / self._step) / (self._high - self._low), 2)

    def ticks(self) -> list[str]:
        return [f"{n * self._step:,.7g}" for n in range(self._high, self._low - 1, -1)]
