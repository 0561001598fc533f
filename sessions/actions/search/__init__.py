"""Searching, and keeping the index that it reads. Every module but `reach` loads NumPy."""
