"""One module for each framework. Only the model is scripted, and every commit reaches the disk.

A module's `ours(store)` and `await peer(url, stack)` each give a function that starts a session
with a number of messages. That in turn gives the function to time: one whole run.
"""

from itertools import count

from benchmarks.timing import endless_messages

QUESTIONS = (message["content"] for message in endless_messages("user"))
REPLIES = (message["content"] for message in endless_messages("assistant"))
IDS = map(str, count())
NEWEST = 100  # messages that a peer reads, where it can be limited


def path_of(url):
    return url.removeprefix("sqlite:///")
