"""Compiled loops that know no learner."""
