"""A session's story as one HTML page that needs no network."""

from sessions.report.page import render

__all__ = ["render"]
