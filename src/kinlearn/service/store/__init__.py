"""What the service keeps, in SQLite or PostgreSQL. Nothing here knows the model or HTTP."""
