"""Learners that fit linear action values."""
