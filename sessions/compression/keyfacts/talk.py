"""What kind of conversation this is, and what its sentences have in common."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import cache

from sessions.compression.keyfacts.lines import Line, Piece, Speech, ToolUse
from sessions.compression.keyfacts.sentences import ends
from sessions.compression.keyfacts.skimming import COMPARED, routine_formulas
from sessions.compression.terms import NAME, Terms, Vocabulary, stem_of
from sessions.messages.message import Message
from sessions.tokens.cost import Count

_MOST_UPCOMING = 40  # messages
_LONGEST_PLEASANTRY = 80  # characters

# Neither list is relied on. Where a language is missing, a little more small talk stays, and a
# correction among people is known by its place and its subject alone.
_PLEASANTRY = re.compile(
    r"\b(?:thanks?|hi|hello|hey|wow|great|awesome|amazing|cool|glad|nice)\b"
    r"|long time,? no \w+|no (?:worries|problem)|谢谢|(?:非常)?感谢|不?客气|好的",
    re.I,
)
_CONTRARY = re.compile(
    r"\b(?:no|not|never|stop|instead|actually|forget|scratch|scrap|skip|cancel\w*|undo|ignore|wrong"
    r"|(?:it|that) back|after all|second thoughts?|changed?|(?:do|did|is|wo|should)n['’]?t"
    r"|nunca|olvid\w+|mejor|não|esque[çc]\w+|non|pas|oublie\w*|finalement|plutôt|invece"
    r"|nicht|kein\w*|nein|doch|vergiss|niet|geen|nie|inte|ikke|hayır|tidak|jangan|không|đừng"
    r"|не|нет|ні|забудь\w*|отмен\w+|لا|मत)\b"
    r"|不要|不用|不行|算了|取消|收回|改[成为到]|やめ|ないで|やっぱり|取り消|취소|아니|마세요|ไม่|อย่า|नहीं",
    re.IGNORECASE,
)


class Talk:
    """The lines, with the measures that linking and ranking share.

    In a *task* the assistant uses tools. *Among people*, several named speakers talk as equals,
    and only there are a user's words not orders.
    """

    def __init__(
        self, lines: Sequence[Line], upcoming: Sequence[Message], room: int, count: Count
    ) -> None:
        self.lines, self.uses = lines, [line for line in lines if isinstance(line, ToolUse)]
        self.speeches = [line for line in lines if isinstance(line, Speech)]
        self.room, self.count = room, cache(count)
        self.is_task = bool(self.uses) or any(message.calls for message in upcoming)
        names = {speech.name for speech in self.speeches} - {""}
        served = sum(not (speech.name or speech.gives_orders) for speech in self.speeches)
        is_served = self.is_task or served * 10 > len(self.speeches)  # by a nameless assistant
        self.is_among_people = len(names) > 1 and not is_served
        self._vocabulary = Vocabulary(ignored=names)
        # The steps that stay only show what matters now. Nothing of them is quoted.
        self.upcoming = [each for each in upcoming[-_MOST_UPCOMING:] if each.role != "tool"]
        said = [piece for speech in self.speeches for piece in speech.pieces]
        self.stems = {piece: self.stems_of(piece.text) for piece in said}
        self.seqs = {piece: speech.seq for speech in self.speeches for piece in speech.pieces}
        self.spread = Counter(stem for stems in self.stems.values() for stem in stems)
        self.contrary = {p for p in said if _CONTRARY.search(_PLEASANTRY.sub("", p.text))}
        self.small_talk = set(filter(self._is_small_talk, said))
        self.cores = {speech: self._core(speech) for speech in self.speeches}
        self.routine = self._routine()

    def stems_of(self, text: str) -> Terms:
        terms = self._vocabulary.terms(text.replace("=", " "))
        return {stem_of(term): weight for term, weight in terms.items()}

    def tokens(self, pieces: Sequence[Piece]) -> int:
        return sum([self.count(piece.text) for piece in pieces])

    def directs(self, speech: Speech) -> bool:
        """Whether these are words that the assistant is to act on."""
        return speech.gives_orders and not (self.is_among_people and speech.name)

    def voice(self, speech: Speech) -> str:
        """Who may correct these words by speaking again. The user's voice is empty."""
        return "" if self.directs(speech) else speech.name or "assistant"

    def _is_small_talk(self, piece: Piece) -> bool:
        """Only if it holds no other word than a name, as any other might be an objection."""
        if len(piece.text) > _LONGEST_PLEASANTRY or not _PLEASANTRY.search(piece.text):
            return False
        rest = self.stems_of(_PLEASANTRY.sub("", piece.text)).values()
        return piece not in self.contrary and all(weight == NAME for weight in rest)

    def _core(self, speech: Speech) -> list[Piece]:
        """What stands for a message: all of it, or of a very long one its ends and objections."""
        pieces = [p for p in speech.pieces if self.is_task or p not in self.small_talk]
        if pieces and self.directs(speech):
            pieces = speech.pieces
        if self.directs(speech) and len(pieces) > 2 and self.tokens(pieces) > self.room / 2:
            contrary = [piece for piece in pieces[1:-1] if piece in self.contrary]
            return [pieces[0], *contrary[-max(1, self.room // 200) :], pieces[-1]]
        return pieces

    def _routine(self) -> dict[Speech, str]:
        """The routine messages, each with its formula."""
        texts = {speech: ends(speech.text, COMPARED) for speech in self.speeches}
        upcoming = [ends(each.text, COMPARED) for each in self.upcoming]
        formulas = routine_formulas([*texts.values(), *upcoming])
        return {speech: formulas[text] for speech, text in texts.items() if text in formulas}
