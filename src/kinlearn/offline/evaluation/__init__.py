"""Judging models and policies on a log."""
