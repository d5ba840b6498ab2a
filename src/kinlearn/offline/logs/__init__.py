"""Reading logged decisions."""
