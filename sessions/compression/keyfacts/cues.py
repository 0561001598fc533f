"""Words that mark a sentence or a key as one to remember. They help, but no language needs them."""

import re

from sessions.compression.keyfacts.terms import is_unspaced


def _cues(spaced: str, unspaced: str) -> re.Pattern[str]:
    return re.compile(rf"\b(?:{spaced})\b|{unspaced}")


_RULE = _cues(
    r"must|never|always use|do not|don.t(?! know| remember| have| think| worry| hesitate)|avoid"
    r"|deadline|budget|allerg\w+|decided|decision|agreed|go with|at most|at least|no later"
    "|remember that|my name|call me"
    r"|nunca|deben?|al[eé]rgi\w+|presupuesto|jamais|dois|doit|niemals|muss|darf"
    r"|никогда|нельзя|долж\w+|решил\w*|аллерг\w+|бюджет|зовут"
    "|يجب|أبدا|اسمي|حساسية|ميزانية",
    "必须|不要|不能|禁止|一定要|务必|决定|记住|过敏|预算|截止|我叫"
    "|必ず|ないで|決め|予算|締め切り|アレルギー|申します"
    "|반드시|절대|결정|예산|알레르기"
    "|ต้อง|ห้าม|แพ้|ชื่อ|चाहिए",
)
_WISH = _cues(
    r"always|only|(?:not|no)(?! sure| problem| worries)|can.t|cannot|without|unless|instead"
    r"|actually|prefer\w*|chose|confirm|i.m an?|i am an?|i want|i need|i.d like|we need|we use"
    "|siempre|prefiero|quiero|necesito|sempre|não|quero|preciso|toujours|pas|sans|veux|voudrais"
    r"|immer|nicht|kein\w*|möchte|не|всегда|только|нужн\w+|хочу"
    "|لا|أريد|فقط|नहीं",
    "只能|只要|注意|我想|我要|改成|改为|ください|お願い|たいです|싶|주세요|อยาก",
)
_IDENTIFIER_KEYS = ("_id", ".id", "_ids", "Id", "ID", "_number", "sku", "username", "编号", "单号")
_DESCRIPTION_KEYS = ("name", "title", "subject", "label", "名称", "姓名", "标题")
_FAILURE = re.compile(
    r"^ ?error|(?:error|exception)(?: \w+)?:|\bfail(?:ed|ure)|denied|not found|错误|失败|エラー|ошибк"
)
_PRONOUN = re.compile(r"(?:\w+, )?(?:its?|they|their|he|his|she|her|that)\b", re.IGNORECASE)


def names_identifier(key: str) -> bool:
    return key.endswith(_IDENTIFIER_KEYS) or key in ("id", "key", "number", "login")


def names_description(key: str) -> bool:
    return key.lower().endswith(_DESCRIPTION_KEYS)


def names_state(key: str) -> bool:
    return key.lower().endswith(("status", "state", "状态"))


def refers_back(text: str) -> bool:
    """Whether its subject may be in an earlier sentence. East Asian languages just leave it out."""
    return is_unspaced(text) or bool(_PRONOUN.match(text))


def is_rule(text: str) -> bool:
    """Whether it sounds like a constraint or a decision."""
    return bool(_RULE.search(text.lower()))


def is_wish(text: str) -> bool:
    """Whether it sounds like a request, a preference or a correction."""
    return bool(_WISH.search(text.lower()))


def is_failure(text: str) -> bool:
    return bool(_FAILURE.search(text.lower()))


def is_question(text: str) -> bool:
    return text.endswith(("?", "？", "؟"))
