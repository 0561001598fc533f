"""Fetches the public data from its makers' repositories, and converts it: `make data`."""
