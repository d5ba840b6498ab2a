"""The rules that a practitioner would write for `envs.inventory`. Each site learns alone.

They are told the costs and how stock moves, and learn only the demand of each weekday. A day that
sold out shows only that demand was at least the stock, so the estimate is Kaplan and Meier's.
"""

from __future__ import annotations

from abc import abstractmethod
from typing import Any

import numpy as np

from kinlearn.inputs import Floats, InputError, Ints, TaskId, check_size, number, whole
from kinlearn.kernels.growing import grown
from kinlearn.rl.agent import Agent
from kinlearn.rl.episodes import Episodes, Space
from kinlearn.rl.policy import TablePolicy
from kinlearn.rl.value import Worth
from kinlearn.storage.saveable import Tree

_DAYS = 7


class _StockRule(Agent[TablePolicy]):
    def __init__(
        self, shelf: int, price: float, holding_cost: float, delivery_cost: float = 0.0
    ) -> None:
        self._units = np.arange(whole("shelf", shelf) + 1)
        levels = len(self._units)
        self._price, self._holding = number("price", price), number("holding_cost", holding_cost)
        self._delivery = number("delivery_cost", delivery_cost)
        super().__init__(Space(_DAYS, _DAYS * levels, levels), None, seed=0)
        # By site, weekday and level: the days that could have shown that demand, and those that
        # did. Row 0 stays empty, for unseen sites.
        self._days = np.zeros((1, 2, _DAYS, levels))

    @abstractmethod
    def _stock_up_to(self, chances: Floats, profits: Floats) -> Ints:
        """The stock to reach from each stock, (n, levels), on one day.

        `chances` are those of each demand, and `profits` (n, from, to) are the rest of the week's.
        """

    def _learn(self, episodes: Episodes) -> None:
        taken = np.arange(_DAYS) < episodes.lengths[:, None]
        weekday, stock = np.divmod(episodes.states, len(self._units))
        stocked = np.minimum(stock[:, :-1] + episodes.actions, self._units[-1])
        sold = stocked - stock[:, 1:]
        if (impossible := (taken & (sold < 0)).any(axis=1)).any():
            raise InputError(f"states has more stock than was ordered in row {impossible.argmax()}")
        check_size("this many tasks", (len(self._index) + len(sold)) * self._days[0].size)
        rows = np.broadcast_to(self._admit(episodes)[:, None] + 1, taken.shape)[taken]
        self._days = grown(self._days, len(self._index) + 1)
        sold, stocked = sold[taken, None], stocked[taken, None]
        at_risk = (self._units <= sold) & (self._units < stocked)
        for kind, days in enumerate([at_risk, at_risk & (self._units == sold)]):
            np.add.at(self._days[:, kind], (rows, weekday[:, :-1][taken]), days)

    def _week(self, ids: list[TaskId]) -> tuple[Ints, Floats]:
        """The orders (n, 7, levels), and the estimated profit of a week from each stock."""
        units, (at_risk, seen) = self._units, self._days[self._index.find(ids) + 1].swapaxes(0, 1)
        # A site that always sells out would never learn that it could sell more. So one imagined
        # day wants a unit more than the most ever sold; at a new site, a full shelf.
        known = np.sum(at_risk > 0, axis=2, keepdims=True)
        imagined = np.where(known, known, len(units))
        at_risk, seen = at_risk + (units <= imagined), seen + (units == imagined)
        beyond = np.cumprod(1 - seen / np.maximum(at_risk, 1), axis=2)
        chances = -np.diff(beyond[:, :, :-1], prepend=1.0, append=0.0)
        left = np.maximum(units[:, None] - units, 0)  # by stock and demand
        today = self._price * (units[:, None] - left) - self._holding * left
        fees = np.select([units > units[:, None], units < units[:, None]], [self._delivery, np.inf])
        values, orders = np.zeros((len(ids), len(units))), np.empty(chances.shape, np.int64)
        for day in reversed(range(_DAYS)):
            profits = np.vecdot(today + values[:, left], chances[:, day, None])[:, None] - fees
            stocked = self._stock_up_to(chances[:, day], profits)
            values = np.take_along_axis(profits, stocked[:, :, None], axis=2)[:, :, 0]
            orders[:, day] = stocked - units
        return orders, values

    def _policy(self, ids: list[TaskId]) -> TablePolicy:
        orders = self._week(ids)[0].reshape(len(ids), 1, _DAYS * len(self._units))
        return TablePolicy(ids, orders.repeat(_DAYS, axis=1))

    def _plan(self, ids: list[TaskId], starts: Any) -> TablePolicy:
        return self._policy(ids)

    def _worth(self, ids: list[TaskId], starts: Any) -> Worth:
        """The rule takes its estimate for the truth, and has no measure of its error."""
        if starts.max() >= len(self._units):
            raise InputError("states must be Mondays, on which the rule's week starts")
        values = self._week(ids)[1][np.arange(len(ids)), starts]
        return Worth(values, np.full(len(ids), np.inf), [True] * len(ids))

    def _settings(self) -> Tree:
        costs = {"holding_cost": self._holding, "delivery_cost": self._delivery}
        return {"shelf": len(self._units) - 1, "price": self._price, **costs}

    def _learned(self) -> Tree:
        return {"days": self._days[: len(self._index) + 1]}

    def _restore(self, learned: Tree) -> None:
        self._days = learned["days"].reshape(len(self._index) + 1, *self._days.shape[1:])


class Newsvendor(_StockRule):
    """Order up to the quantile price / (price + holding_cost) of the day's demand.

    That is best if deliveries are free and tomorrow's demand will take what is left.

    Args:
        shelf: The most units that a site can hold.
        price: What a unit sold pays.
        holding_cost: What a unit left overnight costs.
        delivery_cost: What an order costs. The orders ignore it.
    """

    def _stock_up_to(self, chances: Floats, profits: Floats) -> Ints:
        enough = chances.cumsum(axis=1) * (self._price + self._holding) >= self._price - 1e-9
        levels: Ints = enough.argmax(axis=1)
        return np.maximum(levels[:, None], self._units)


class StockPlanner(_StockRule):
    """Plan the week by dynamic programming, as if the estimate of demand were the truth.

    Args:
        shelf: The most units that a site can hold.
        price: What a unit sold pays.
        holding_cost: What a unit left overnight costs.
        delivery_cost: What an order costs, whatever its size.
    """

    def _stock_up_to(self, chances: Floats, profits: Floats) -> Ints:
        return np.asarray(profits.argmax(axis=2))
