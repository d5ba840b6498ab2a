"""Stock control at many sites, each with its own demand on each day of the week."""

from typing import Any

import numpy as np

from kinlearn.envs.mdps.demand import WEEK, read_demand
from kinlearn.envs.mdps.family import MDPFamily
from kinlearn.inputs import Floats, Ints, check_size, number, whole


class Inventory(MDPFamily):
    """The family that `inventory` makes.

    Attributes:
        sites: The name of each task.
        shelf, price, holding_cost, delivery_cost: As `inventory` was given them.
        weekday, stock: What each state means, (S,). Monday is 0.
        demand_chances: The truth, which no learner should read: each site's chance of each
            demand from 0 to `shelf` on each weekday, (M, 7, shelf + 1).
    """

    def __init__(
        self,
        sites: list[str],
        demand_chances: Floats,
        *,
        price: float,
        holding_cost: float,
        delivery_cost: float,
        realised: bool,
    ) -> None:
        self.sites, self.demand_chances = sites, demand_chances
        self.price = number("price", price)
        self.holding_cost = number("holding_cost", holding_cost)
        self.delivery_cost = number("delivery_cost", delivery_cost)
        self.shelf = demand_chances.shape[2] - 1
        units = np.arange(self.shelf + 1)
        self.weekday, self.stock = np.divmod(np.arange(len(WEEK) * len(units)), len(units))

        wanted = self.stock[:, None] + units
        stocked, ordered = np.minimum(wanted, self.shelf), np.broadcast_to(units > 0, wanted.shape)
        left = self.stock  # along the axis of next states
        super().__init__(
            _transitions(demand_chances, self.weekday, stocked),
            -self.delivery_cost * ordered,
            len(WEEK),
            transition_rewards=self.price * (stocked[..., None] - left) - self.holding_cost * left,
            realised=realised,
            available=wanted <= self.shelf,
            features=np.dstack([np.eye(len(units))[stocked], ordered]),
        )


def inventory(
    demand: Any = None,
    *,
    shelf: int = 10,
    price: float = 1.0,
    holding_cost: float = 0.25,
    delivery_cost: float = 0.0,
    realised: bool = True,
    n_tasks: int | None = None,
) -> Inventory:
    """How much should each site order each morning? An episode is a week.

    A site starts on Monday with nothing in stock. An order arrives at once, and only orders that
    fit on the shelf are available. The day's demand is drawn from that site's days of the same
    weekday, rounded to whole units. Demand beyond the stock is lost, and never seen.

    The state is weekday x (shelf + 1) + stock, and the action is the number of units ordered.
    The features are a one-hot of the stock after ordering, and whether there was an order.

    Args:
        demand: A file or data frame with a `date` column and a column for each site; or one with
            the columns `date`, `task` and `demand`; or an array (days, sites) that starts on a
            Monday. A missing day is unknown, and not zero. By default it is four years of daily
            riders at 20 stations in Chicago, scaled to suit a shelf of 10.
        shelf: The most units that a site can hold.
        price: What a unit sold pays.
        holding_cost: What a unit left overnight costs.
        delivery_cost: What an order costs, whatever its size.
        realised: Whether play pays the day's actual profit, and not the expected one.
        n_tasks: Use only the first so many sites.
    """
    shelf, days = whole("shelf", shelf), read_demand(demand)
    count = len(days.sites) if n_tasks is None else whole("n_tasks", n_tasks, 1, len(days.sites))
    check_size("the transitions", 3 * count * len(WEEK) ** 2 * (shelf + 1) ** 3)
    return Inventory(
        days.sites[:count],
        days.chances(shelf)[:count],
        price=price,
        holding_cost=holding_cost,
        delivery_cost=delivery_cost,
        realised=realised,
    )


def _transitions(chances: Floats, weekday: Ints, stocked: Ints) -> Floats:
    """(M, S, A, S), from the demand's `chances` and the stock after ordering, (S, A)."""
    n_sites, n_days, levels = chances.shape
    table = np.zeros((n_sites, *stocked.shape, n_days * levels))
    states, actions = np.indices(stocked.shape)
    tomorrow = (weekday[:, None] + 1) % n_days * levels
    for demand in range(levels):
        following = tomorrow + np.maximum(stocked - demand, 0)
        table[:, states, actions, following] += chances[:, weekday, demand, None]
    return table
