"""Learners that plan in an estimated finite MDP."""
