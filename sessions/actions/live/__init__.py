"""Replies being streamed, and those who follow a session as it changes."""
