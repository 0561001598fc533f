"""Committing changes to sessions."""
