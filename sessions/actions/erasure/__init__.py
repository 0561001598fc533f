"""Erasing messages and sessions, with everything that was made from them."""
