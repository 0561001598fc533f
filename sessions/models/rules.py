"""What a request must obey, beyond its format's shapes and its budget."""

from typing import Literal

from msgspec import Struct

# What becomes of the reasoning in earlier replies.
ReasoningRule = Literal[
    "signed",  # sent back, but what Claude signed is left out once the history before it changes
    "bound",  # all of it is left out then
    "kept",  # always sent back
    "required",  # always sent back, and a reply with calls must have some
    "refused",  # never sent back
]
# Where a message may have the system role. Anywhere else, it is sent as the user's text.
SystemRule = Literal[
    "anywhere",
    "after_user",  # at the start, or between the user and the model
    "directives",  # as "after_user", but only a message that changes tools or settings
    "leading",  # at the start
    "one",  # at the start, as one message
    "none",
]


class Rules(Struct, frozen=True, kw_only=True, cache_hash=True):
    # Attachments. Bytes are those that are sent, so base64.
    images: bool = True
    audio: bool = True
    video: bool = True
    documents: bool = True
    media_in_results: bool = True
    max_request_bytes: int
    # Links and uploads up to this seq have proved too costly to send. Images never do.
    linked_files_after: int = 0
    max_image_bytes: int
    max_images: int
    max_image_side: int | None = None  # pixels
    max_image_patches: int | None = None  # squares of 32 pixels
    max_pages: int | None = None  # of all of a request's PDFs
    # With an image that has a longer side than this, a request takes only so many images.
    large_image_side: int | None = None
    max_images_if_large: int = 0

    alternates: bool = False  # neither the user nor the model may speak twice in a row
    system: SystemRule = "anywhere"
    reasoning: ReasoningRule = "signed"
    tools: bool = True  # without them, calls and results are sent as text
    text_beside_calls: bool = True
    short_call_ids: bool = False  # exactly nine letters or digits
    max_calls: int | None = None  # in one message
    signed_calls: bool = False  # a reply's first call must have a thought signature
    own_item_ids: bool = False  # an item's id must be of the kind that this provider gives
    names: bool = True  # the model is shown a message's `name`
    developer_role: bool = True
    extra_fields: bool = True  # the server lets pass the fields that other servers add
    token_ratio: float = 1  # billed for each token that we count, until a usage tells better

    @property
    def takes_plain_messages(self) -> bool:
        """Whether ordinary text, calls and results are sent as they were stored."""
        changes_calls = self.short_call_ids or self.signed_calls or self.reasoning == "required"
        return self.tools and self.extra_fields and not (self.alternates or changes_calls)
