"""Exporting all that is held of one owner, and storing such an export again."""
