"""Adapters for agent frameworks. Each is a module that needs its own extra."""
