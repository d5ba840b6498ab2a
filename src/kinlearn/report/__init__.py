"""Figures and self-contained HTML pages."""

from kinlearn.report import backend  # noqa: F401  (before anything imports Matplotlib)
from kinlearn.report.experiment import write_report

__all__ = ["write_report"]
