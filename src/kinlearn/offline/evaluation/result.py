"""What an evaluation found, and its answer in words."""

from collections.abc import Iterator
from dataclasses import astuple, dataclass, field
from typing import Any

from kinlearn.offline.evaluation.action_effects import Effects
from kinlearn.offline.evaluation.estimators import Estimate
from kinlearn.offline.evaluation.policies import BEST_SINGLE, PolicyValue
from kinlearn.offline.evaluation.predictions import Calibration
from kinlearn.offline.evaluation.wording import amount, change
from kinlearn.offline.logs.rows import warnings_among
from kinlearn.storage.atomic import FilePath
from kinlearn.tables import write_csv
from kinlearn.tabular import Tabular

# In a large log any lead is certain. It counts from this share of what the shared model explains.
MIN_LEAD = 0.03

_SUMMARY = ("learner", "measure", "value", "low", "high", "effective_size", "warning")


@dataclass(frozen=True, repr=False)
class Evaluation(Tabular):
    """What `evaluate` found. `str` of it is the answer in words, and its table every estimate.

    Attributes:
        task_count: How many tasks the log has.
        explained: For "alone", "pooled" and "shared", the share of the variance of held-out
            rewards within tasks that the model explains. At 0 it is no better than a constant.
        shared_over: For "alone" and "pooled", how much more "shared" explains, on the same rows.
        policies: The value of each policy that the log can judge. "best_single" gives every task
            the action that is best overall in the rows that the models were fitted on.
        notes: What was read, what is in doubt, and what could not be judged.
        earns_over: For "alone", "pooled" and "best_single", how much more "shared" would have
            earned a decision, on the same rows. It is empty where earnings cannot be known.
        effects: What each action does and which to take, from all rows, if actions have names.
        log_loss: For 0/1 rewards, that of each model and of a "constant" rate. Lower is better.
        calibration: For 0/1 rewards, the shared model's predicted rates beside the observed ones.
        columns: The columns that were used, in words.
    """

    task_count: int
    explained: dict[str, Estimate]
    shared_over: dict[str, Estimate]
    policies: dict[str, PolicyValue]
    notes: list[str]
    earns_over: dict[str, Estimate] = field(default_factory=dict)
    effects: Effects | None = None
    log_loss: dict[str, Estimate] = field(default_factory=dict)
    calibration: list[Calibration] = field(default_factory=list)
    columns: str = ""

    @property
    def warnings(self) -> list[str]:
        """Those of the notes that could overturn the answer."""
        return warnings_among(self.notes)

    def write_summary(self, path: FilePath) -> None:
        """Write every estimate as a row of CSV."""
        write_csv(path, _SUMMARY, self._estimates())

    def __str__(self) -> str:
        return "\n".join([*self.warnings, *self._answer()])

    def __repr__(self) -> str:
        doubts = f" It has {len(self.warnings)} .warnings." * bool(self.warnings)
        return f"Evaluation({self._verdict()}{doubts})"

    def _repr_html_(self) -> str:
        from kinlearn.report.evaluation import evaluation_page

        return evaluation_page(self, "the log").for_notebook()

    def _columns(self) -> dict[str, Any]:
        rows = list(self._estimates())
        return {name: [row[place] for row in rows] for place, name in enumerate(_SUMMARY)}

    def _estimates(self) -> Iterator[tuple[Any, ...]]:
        for name, estimate in self.explained.items():
            yield name, "explained", *astuple(estimate)
        for name, estimate in self.shared_over.items():
            yield "shared", f"explained_over_{name}", *astuple(estimate)
        for name, estimate in self.log_loss.items():
            yield name, "log_loss", *astuple(estimate)
        for name, policy in self.policies.items():
            for measure, estimate in policy._estimates().items():
                yield name, measure, *astuple(estimate)
        for name, estimate in self.earns_over.items():
            yield "shared", f"earns_over_{name}", *astuple(estimate)

    def _answer(self) -> list[str]:
        """What to do, whether sharing helps, and what it would earn: a paragraph each."""
        verdict = " ".join(filter(None, [self._verdict(), self._scores()]))
        advice, lead = str(self.effects or ""), self.earns_over.get(BEST_SINGLE)
        if lead and lead.low > 0 and not lead.warning:
            advice = f"Let a fitted model choose: it beats any one action for everyone. {advice}"
        return list(filter(None, [advice, verdict, self._earnings()]))

    def _verdict(self) -> str:
        if self.task_count == 1:
            return "This log has one task, so there is nothing to share."
        lead = self.earns_over.get("alone")
        if lead and not lead.warning and lead.high < 0:
            return "Sharing does not help here: each task would have earned more alone."
        earns_more = bool(lead and not lead.warning and lead.low > 0)
        doubt = "" if earns_more else self._doubt_from_predictions()
        if doubt:
            return doubt
        if lead and lead.value < 0:
            return (
                "Sharing shows no clear gain here: it predicts better than learning each task "
                "alone, but its actions earned less on the held-out rows."
            )
        return f"Sharing helps here{self._beside_pooling()}."

    def _doubt_from_predictions(self) -> str:
        if not self.explained:
            return "This log cannot tell whether sharing would help."
        if all(estimate.low <= 0 for estimate in self.explained.values()):
            return (
                "This log cannot tell whether sharing would help: no model predicts held-out "
                "rewards clearly better than a constant for each task."
            )
        alone, shared = self.shared_over["alone"], self.explained["shared"]
        if alone.high < 0:
            return "Sharing does not help here: each task does better alone."
        if alone.low <= 0 or shared.value <= 0:
            return "Sharing shows no clear gain here over learning each task alone."
        if alone.value < MIN_LEAD * shared.value:
            return "Sharing adds little here: each task does almost as well alone."
        return ""

    def _beside_pooling(self) -> str:
        earned, predicted = self.earns_over.get("pooled"), self.shared_over.get("pooled")
        if earned and not earned.warning and (earned.low > 0 or earned.high < 0):
            ahead, behind = earned.low > 0, earned.high < 0
        elif predicted:
            least = MIN_LEAD * self.explained["shared"].value
            ahead = predicted.low > 0 and predicted.value >= least
            ahead, behind = ahead and not (earned and earned.value < 0), predicted.high < 0
        else:
            ahead = behind = False
        if ahead:
            return ": it beats both learning alone and pooling"
        rival = "does better still" if behind else "does about as well"
        return f", and one pooled model for all tasks {rival}"

    def _scores(self) -> str:
        if self.log_loss:
            losses = ", ".join(f"{name} {loss.value:.4g}" for name, loss in self.log_loss.items())
            return f"Held-out log loss, where lower is better: {losses}."
        shares = ", ".join(f"{name} {share.value:z.1%}" for name, share in self.explained.items())
        return f"Held-out variance explained within tasks: {shares}." if shares else ""

    def _earnings(self) -> str:
        shared = self.policies.get("shared")
        if shared is None or shared.gain is None:
            return ""
        if shared.warning:
            return f"What the shared model would have earned is in doubt ({shared.warning})."
        single, binary = self.earns_over.get(BEST_SINGLE), bool(self.log_loss)
        beside = f" and of {change(single, binary)} from the best single action" if single else ""
        return (
            f"The shared model's best actions would have earned {amount(shared.value, binary)} a "
            f"decision, a change of {change(shared.gain, binary)} from the logged policy{beside}."
        )
