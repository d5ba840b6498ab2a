"""Families of MDPs."""
