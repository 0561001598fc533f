"""A log as a tree of messages, and the replies that were tried in each other's place."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Set

from sessions.log.branches import Branches
from sessions.messages.message import Alternative, Message
from sessions.messages.steps import is_same_reply


class MessageTree:
    """It needs only the rewinds, and the seqs of `others`: the events that are not messages."""

    def __init__(self, branches: Branches, others: Set[int], head: int) -> None:
        self.branches, self._others, self.head = branches, others, head
        self._rewinds_to: defaultdict[int, list[int]] = defaultdict(list)
        for rewind, target in branches.parents.items():
            self._rewinds_to[target].append(rewind)

    def before(self, seq: int) -> int:
        """The message that this one follows, or 0."""
        seq -= 1
        while seq in self._others:
            seq = self.branches.parents.get(seq, seq - 1)
        return seq

    def after(self, seq: int) -> list[int]:
        """The messages that follow this one on any branch, oldest first."""
        found, points = list[int](), [seq]
        while points:
            point = points.pop()
            points += self._rewinds_to.get(point, ())
            if point < self.head and point + 1 not in self.branches.parents:
                (points if point + 1 in self._others else found).append(point + 1)
        return sorted(found)

    def around(self, seqs: Iterable[int], reach: int) -> set[int]:
        """These messages, those tried in their places, and the next `reach` on each branch."""
        found = {each for seq in seqs for each in self.after(self.before(seq))}
        newest = found
        for _ in range(reach):
            newest = {each for seq in newest for each in self.after(seq)} - found
            found = found | newest
        return found


class Alternatives:
    """Works from the messages that have been read. Read any that are `lacking`, and ask again."""

    def __init__(self, tree: MessageTree, messages: Mapping[int, Message]) -> None:
        self._tree, self._messages = tree, messages
        self.lacking: set[int] = set()

    def of(self, seq: int) -> list[list[int]]:
        """Each reply that was tried in the place of this message's, as the seqs of its items."""
        while self._continues(before := self._tree.before(seq), seq):
            seq = before
        return [reply for first in self._tree.after(before) for reply in self._replies(first)]

    def described(
        self, replies: list[list[int]], seq: int, shown: Mapping[int, Message], tip: int
    ) -> list[Alternative]:
        """An `Alternative` for each reply, whose `message` is the reply's last item with text.

        For the reply that holds `seq`, it is that message instead. If several replies hold it,
        this applies to the one that leads to `tip`.
        """
        holders = [reply for reply in replies if seq in reply]
        tree = self._tree
        own = next((r for r in holders if tree.branches.leads_to(r[-1], tip)), holders[-1])
        found = []
        for reply in replies:
            items = [shown[each] for each in reply]
            main = next((each for each in reversed(items) if each.text), items[-1])
            end = tree.branches.newest_after(reply[-1], tree.head)
            found.append(Alternative(shown[seq] if reply is own else main, end, items))
        return found

    def _replies(self, first: int) -> Iterator[list[int]]:
        unfinished = [[first]]
        while unfinished:
            reply = unfinished.pop()
            more = [seq for seq in self._tree.after(reply[-1]) if self._continues(reply[-1], seq)]
            unfinished += [[*reply, seq] for seq in reversed(more)]
            if not more:
                yield reply

    def _continues(self, before: int, seq: int) -> bool:
        known = [self._messages.get(each) for each in (before, seq)]
        if not before or any(m and (m.role != "assistant" or m.format == "openai") for m in known):
            return False
        earlier, later = known
        if earlier and later:
            return is_same_reply(earlier, later)
        self.lacking.update({before, seq} - self._messages.keys())
        return False
