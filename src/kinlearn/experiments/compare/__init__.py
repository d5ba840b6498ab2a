"""Comparing learners on a table of rewards."""
