"""What the providers refuse, written from their rules and sharing no code with the library.

A `request` is an SDK call's keywords or its HTTP body. Rules that depend on the model apply when
the request names one.

    strict=True   adds the rules that hold for all four providers, which a converted or repaired
                  history must meet: it opens with the user, and has nothing blank or out of order.
    sending=True  adds the rules for a request that is about to be sent: it is not empty, and does
                  not end with the model. A context taken just after a reply does, rightly.
"""

import base64
import json

from tests.support.rules import anthropic, gemini, limits, models, openai, responses

_CHECKS = {"openai": openai, "responses": responses, "anthropic": anthropic, "gemini": gemini}


def violations(format, request, *, strict=False, sending=False):
    """Why the provider would refuse the request. Empty when it would not."""
    rules = _CHECKS[format]
    found = list(_unencodable(request, takes_bytes=format == "gemini"))
    try:
        found += rules.rejections(request)
        found += limits.rejections(format, request)
        found += models.rejections(format, request)
        if strict:
            found += rules.common_rules(request)
        if sending:
            found += rules.ending(request)
    except (AttributeError, KeyError, TypeError) as error:
        found.append(f"malformed request: {error!r}")
    return found


def assert_valid(format, request, *, strict=False, sending=False):
    found = violations(format, request, strict=strict, sending=sending)
    assert not found, f"invalid {format} request: {found[:5]}\n{ascii(request)[:3000]}"


def _unencodable(request, *, takes_bytes):
    def encode_bytes(value):
        if takes_bytes and isinstance(value, bytes):
            return base64.b64encode(value).decode()
        raise TypeError(f"{type(value).__name__} is not JSON")

    try:
        json.dumps(request, ensure_ascii=False, allow_nan=False, default=encode_bytes).encode()
    except (TypeError, ValueError) as error:
        yield f"not UTF-8 JSON: {type(error).__name__}"
