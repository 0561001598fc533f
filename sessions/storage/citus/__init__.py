"""PostgreSQL with its tables spread over Citus's workers: getting there, and what then differs."""
