"""Running studies, and reading their results."""
