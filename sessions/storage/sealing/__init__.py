"""Encryption, where values pass to and from the database. Other code sees only plain text."""
