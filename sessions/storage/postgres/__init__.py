"""PostgreSQL: its engine, its driver, and what it does differently."""
