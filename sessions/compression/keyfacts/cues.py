"""Words that mark a sentence or a key as one to remember. They help, but no language needs them."""

import re

_SPACED = (
    "must|never|always|only|not|no|don.t|can.t|cannot|without|avoid|unless|instead|actually|prefer"
    r"\w*|remember|important|deadline|budget|allerg\w+|decided?|decision|agreed?|chose|confirm\w*"
    "|go with|at most|at least|my name|call me|i am|i.m a|i want|i need|i.d like|we need|we use"
    "|nunca|siempre|debe|prefiero|quiero|necesito|sempre|não|quero|preciso"
    "|jamais|toujours|dois|doit|pas|sans|préfère|veux|voudrais"
    r"|nie|niemals|immer|muss|nicht|kein\w*|möchte"
    r"|не|никогда|всегда|только|нельзя|нужн\w+|долж\w+|хочу|решил\w*|аллерг\w+|зовут"
    "|لا|يجب|أريد|فقط|أبدا|اسمي|حساسية|नहीं|चाहिए"
)
_UNSPACED = (
    "必须|不要|不能|不可|一定|务必|只能|只要|决定|记住|注意|过敏|预算|截止|我叫|我想|我要|改成|改为"
    "|必ず|ないで|禁止|決め|予算|締め切り|アレルギー|ください|たいです"
    "|반드시|절대|결정|예산|알레르기|싶|ต้อง|ห้าม|อย่า|แพ้|ชื่อ"
)
_COMMITMENT = re.compile(rf"\b(?:{_SPACED})\b|{_UNSPACED}")
_IDENTIFIER_KEYS = ("_id", ".id", "_ids", "Id", "ID", "_number", "sku", "username", "编号", "单号")
_DESCRIPTION_KEYS = ("name", "title", "subject", "label", "名称", "姓名", "标题")
_FAILURE = re.compile(r"error|fail|exception|denied|not found|错误|失败|エラー|ошибк")


def names_identifier(key: str) -> bool:
    return key.endswith(_IDENTIFIER_KEYS) or key in ("id", "key", "number", "login")


def names_description(key: str) -> bool:
    return key.lower().endswith(_DESCRIPTION_KEYS)


def is_commitment(text: str) -> bool:
    """Whether it sounds like a request, a constraint or a decision."""
    return bool(_COMMITMENT.search(text.lower()))


def is_failure(text: str) -> bool:
    return bool(_FAILURE.search(text.lower()))


def is_question(text: str) -> bool:
    return text.endswith(("?", "？", "؟"))
