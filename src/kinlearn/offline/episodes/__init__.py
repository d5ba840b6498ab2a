"""Policies for finite states, from a table with a row for each step of each episode."""
