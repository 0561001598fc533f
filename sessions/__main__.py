"""`python -m sessions` is the `sessions` command."""

from sessions.cli import main

main()
