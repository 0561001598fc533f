"""Words that show what a message is doing. They help, but memory works without them."""

import re
from functools import lru_cache

from sessions.recall.english import FUNCTION_WORDS
from sessions.recall.query import is_function_word
from sessions.recall.terms import WORDS_CACHED


def _cues(spaced: str, unspaced: str) -> re.Pattern[str]:
    return re.compile(rf"\b(?:{spaced})\b|{unspaced}")


_OPENING = 400  # characters: a correction is announced at the start
_QUESTION_MARK = re.compile("[?？؟]")
_CONTRACTION = re.compile("(?:^(?:can|won)['’]t|n['’]t|['’](?:s|m|d|ll|re|ve))$")
_CORRECTS = _cues(
    r"take (?:that|it|this) back|never ?mind|(?:scratch|scrap|ignore|cancel|undo) (?:that|this|it)"
    r"|forget (?:that|it|what|about)|disregard|changed? (?:my|our) minds?|change of plans?"
    r"|on second thoughts?|correction|i meant|i misspoke|i was wrong|my mistake|no longer"
    r"|^(?:\w+\W+)?(?:actually|wait)|instead(?! of)|after all|retract\w*|withdraw|revoke\w*"
    r"|olv[ií]d(?:a|alo)|retiro|me equivoqu[eé]|mejor no|ya no|esque[cç]a|na verdade"
    r"|oublie[sz]?|je retire|finalement|vergiss|doch nicht|nehme .{1,20} zurück|ritiro|anzi"
    r"|забудь\w*|передумал\w*|отмен\w+|беру .{0,20}назад",
    "算了|收回|取消|撤回|改[成为到]|说错|更正|不对|やっぱり|取り消|撤回|訂正|취소|철회|정정",
)
_LOOKS_BACK = _cues(
    r"remind me|(?:do|did|can|don.t) you (?:\w+ )?(?:remember|recall)|^remember"
    r"|(?:i|you|we) (?:\w+ )?(?:said|told|mentioned|discussed|decided|agreed|suggested|recommended)"
    r"|last time|the same \w+ as|as before|recuerdas|dijiste|te dije|lembra|rappelle\w*|souviens"
    r"|erinner\w+|помнишь|напомни\w*",
    "记得|之前|上次|说过|提到|覚えて|前回|기억|지난번",
)
_ASKS = _cues(
    r"^(?:please )?(?:what|which|who|whom|whose|when|where|why|how|tell me|list|name"
    r"|(?:did|does|is|was|were|are|has)(?= \w+ \w))"
    r"(?! an?\b| (?:nice|cool|lovely|great|fun|exciting|wonderful)\b)",
    "[吗呢]$|什么|哪|多少|ですか|ますか",
)
_NEXT_QUESTION = re.compile(
    r"(?:[,;]|\b(?:and|or|also))\s+(?=(?:wh(?:at|ich|o|ose|en|ere|y)|how|did|does|is|was|are)\b)"
    "|[，；]",
    re.IGNORECASE,
)
_PERSONAL = _cues(
    r"my|mine|our|we|did|(?:was|am|have|had) i|i (?:was|am|had|have|\w+ed)|you \w+ed", "我"
)
_OWNED = re.compile(r"\b(?:my|our|the same|the usual) (\w+(?: \w+)?)", re.IGNORECASE)
_NAME = re.compile(r"(?<=[^\W\d_] )[A-ZÀ-ÞА-Я][^\W\d_]+")
_REFERS = _cues(
    r"^\W*(?:and|but|also|what about|how about|y|e|et|und|а|и)|it|its|that|those|they|them|their"
    r"|there|he|she|him|her|his|ones?|other|else",
    "^那|[它他她]|这[个里儿]|那[个里儿]|呢|それ|その|그",
)
# Words that keep a conversation going or point back into it, and say nothing of its subject.
_COURTESIES = frozenset(
    """
    ah ahead alright amazing anything appreciate appreciated awesome brilliant bye carry cheers
    continue cool correct day else evening exactly excellent fine go going good goodbye got great
    ha haha hello help helpful helps hey hi hm hmm interesting k keep let lol looks lot lovely makes
    morning next nice night nope noted now oh ok okay one perfect proceed really right see sense
    sorry sounds still sure thank thanks thx try understood welcome well wonderful works wow yeah
    yep yes yup earlier forgot mention mentioned recall remember remind said say tell told
    gracias muchas vale hola sigue continúa sí obrigado obrigada sim merci beaucoup oui bonjour
    continuez danke vielen dank weiter ja hallo grazie mille спасибо да хорошо продолжай привет
    """.split()  # noqa: SIM905
)
FILLERS = _COURTESIES.union(FUNCTION_WORDS)
_UNSPACED_COURTESIES = re.compile(
    "谢谢你?|多谢|感谢|好[的吧啊]?|嗯|请?继续|你好|再见|明白了?|知道了|是的|对的?|不客气|[啊吧了啦哦]"
    "|ありがとう(?:ございます)?|どうも|はい|続けて(?:ください)?|了解|감사합니다|고마워요?|네|계속"
)


def has_question_mark(text: str) -> bool:
    return bool(_QUESTION_MARK.search(text))


def corrects(text: str) -> bool:
    """Whether it sounds as if it takes back or changes something said before."""
    return bool(_CORRECTS.search(text[:_OPENING].lower()))


def asks(sentence: str) -> bool:
    """Whether it is a question, or a request to remember."""
    lower = sentence.lower().strip()
    return has_question_mark(lower) or bool(_ASKS.search(lower)) or looks_back(lower)


def questions_in(sentence: str) -> list[str]:
    """The parts of a sentence that asks, which may join several questions."""
    return [each for each in _NEXT_QUESTION.split(sentence) if asks(each)]


def looks_back(text: str) -> bool:
    """Whether it speaks of an earlier talk."""
    return bool(_LOOKS_BACK.search(text.lower()))


def is_personal(text: str) -> bool:
    """Whether it is about the speakers or their past, which only the conversation can tell."""
    return bool(_PERSONAL.search(text.lower())) or looks_back(text)


def owned(text: str) -> str:
    """The words for what it speaks of as the user's own, which the model may not know."""
    return " ".join(_OWNED.findall(text))


def names(text: str) -> list[str]:
    """Capitalised words inside a sentence. One after a comma is mostly whom it is said to."""
    return _NAME.findall(text)


def refers_back(text: str) -> bool:
    """Whether its subject may be in the turn before."""
    return bool(_REFERS.search(text.lower()))


@lru_cache(WORDS_CACHED)
def is_filler(word: str) -> bool:
    """Whether it says nothing of a subject, as "the" and "thanks" don't."""
    if not word.isascii() and not (word[0].isalnum() and _UNSPACED_COURTESIES.sub("", word)):
        return True  # or it is an emoji
    bare = _CONTRACTION.sub("", word)
    return not bare or is_function_word(bare) or bare.lower() in _COURTESIES
