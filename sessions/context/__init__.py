"""A window made valid for a provider and fitted to a budget. Nothing here does I/O."""
