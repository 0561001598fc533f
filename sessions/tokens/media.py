"""What providers bill for attachments."""

from sessions.messages.parts import FormatName, Media


def media_tokens(media: Media, format: FormatName) -> int:
    return 1_600 if media.kind == "image" else 3_000
