"""Estimates as people read them."""

import math
from typing import Protocol


class _Ranged(Protocol):
    @property
    def value(self) -> float: ...
    @property
    def low(self) -> float: ...
    @property
    def high(self) -> float: ...


def amount(estimate: _Ranged, is_rate: bool = False) -> str:
    """A reward with its interval, in per cent if it is a rate."""
    return _worded(estimate, 100 if is_rate else 1, "", "%" * is_rate, "%" * is_rate)


def change(estimate: _Ranged, is_rate: bool = False) -> str:
    """A difference of rewards with its interval, in percentage points if they are rates."""
    return _worded(estimate, 100 if is_rate else 1, "+", " points" * is_rate, "")


def _worded(estimate: _Ranged, scale: float, sign: str, unit: str, ends_unit: str) -> str:
    """With as many decimals as give the margin two figures, and no more."""
    value, low, high = (scale * each for each in (estimate.value, estimate.low, estimate.high))
    if math.isnan(value):
        return "unknown"
    margin = (high - low) / 2
    size = max(margin, abs(value) * 1e-6) if math.isfinite(margin) else abs(value) / 10
    decimals = 1 - math.floor(math.log10(size or 10))
    form = f"{sign}z,.{max(decimals, 0)}f" if -9 < decimals < 9 else f"{sign}z.3g"
    if not math.isfinite(margin) or (scale > 1 and margin > 100):
        return f"{value:{form}}{unit} (too few rows for an interval)"
    return f"{value:{form}}{unit} ({low:{form}}{ends_unit} to {high:{form}}{ends_unit})"
