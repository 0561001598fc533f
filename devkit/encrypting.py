"""The switch that runs the tests with encryption on."""

import os

from sessions import Encryption, Store

KEY = bytes(range(32))


def by_default() -> None:
    """Every Store that is given no `encryption=` has the key, and so has the command."""
    Store.__init__.__kwdefaults__["encryption"] = Encryption(KEY)
    os.environ["SESSIONS_KEY"] = KEY.hex()
