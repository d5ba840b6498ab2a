"""When to fit again what the tasks share."""

from dataclasses import dataclass

from kinlearn.linear.prior import Prior


@dataclass
class RefitSchedule:
    """A refit is due each time the data grows by a share, so all refits cost a few of the last.

    Attributes:
        fitted: The rows or episodes that the last refit saw.
        new: Those that have come since. The learner adds to it.
    """

    fitted: float = 0.0
    new: float = 0.0

    def due(self, growth: float | None, prior: Prior | None = None) -> bool:
        """Whether the data has grown by the share `growth`; never, if that is None.

        If the fit is a `prior`, its patience multiplies that share.
        """
        if growth is None or self.new == 0:
            return False
        if prior is None or prior.tentative:
            return self.new >= growth * self.fitted
        # Fewer rows than features would hardly move a fit.
        return self.new >= growth * prior.patience * (self.fitted + len(prior.shared.mean))

    def restart(self, fitted: float) -> None:
        """Note a refit that sees this much data."""
        self.fitted, self.new = fitted, 0.0
