"""Bandit problems."""
