"""Meeting a URL's demands for a safe connection, where asyncpg lacks libpq's way.

asyncpg has no channel binding and no GSS encryption. Both ask for proof that nobody stands between
client and server, which `verify-full` gives too. The certificate is checked against `sslrootcert`,
or `~/.postgresql/root.crt`, or the system's authorities, or else certifi's.
"""

import os
import ssl
from pathlib import Path

import certifi

from sessions.errors import InvalidArgument

_SPELLINGS = {"true": "require", "1": "require", "false": "disable", "0": "disable"}
# Each asks for proof that nobody stands between us and the server. So does a verified certificate.
_DEMANDS = {"channel_binding": "PGCHANNELBINDING", "gssencmode": "PGGSSENCMODE"}


def for_asyncpg(given: dict[str, str]) -> dict[str, str]:
    """A URL's options, with those about TLS as asyncpg takes them."""
    options = {name: value for name, value in given.items() if name not in _DEMANDS}
    if mode := options.pop("ssl", None):
        options["sslmode"] = _SPELLINGS.get(mode.lower(), mode)
    roots = options.get("sslrootcert") or os.environ.get("PGSSLROOTCERT")
    demands = (given.get(name) or os.environ.get(variable) for name, variable in _DEMANDS.items())
    if roots == "system" or "require" in demands:
        options["sslmode"] = "verify-full"
    if options.get("sslmode") == "verify-full" and (roots == "system" or not (roots or _has_own())):
        options["sslrootcert"] = ssl.get_default_verify_paths().cafile or certifi.where()
    for name in ("sslrootcert", "sslcert", "sslkey", "sslcrl"):
        if options.get(name) and not os.path.isfile(options[name]):
            raise InvalidArgument(f"The URL's {name} names {options[name]!r}, which is no file.")
    return options


def _has_own() -> bool:
    """Whether the user keeps root certificates where libpq looks for them."""
    return Path(os.path.expanduser("~/.postgresql/root.crt")).is_file()
