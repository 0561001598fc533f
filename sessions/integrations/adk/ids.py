"""The Store's ids for ADK's apps, users and sessions."""


def id_of(*names: str) -> str:
    """For an app, a user of it, or a session of that user."""
    return "/".join(name.replace("%", "%25").replace("/", "%2F") for name in names)


def names_of(id: str) -> list[str]:
    return [name.replace("%2F", "/").replace("%25", "%") for name in id.split("/")]
