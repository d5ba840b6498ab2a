"""The routes, what guards them, and the page."""
