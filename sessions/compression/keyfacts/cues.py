"""Words that mark a sentence or a key as one to remember. They help, but no language needs them."""

import re

from sessions.compression.keyfacts.terms import is_unspaced


def _cues(spaced: str, unspaced: str) -> re.Pattern[str]:
    return re.compile(rf"\b(?:{spaced})\b|{unspaced}")


_RULE = _cues(
    r"must|never|always use|do not|don.t(?! have| think| worry| hesitate)|avoid"
    r"|deadline|budget|allerg\w+|decided|decision|agreed|go with|at most|at least|no later"
    "|remember that|my name|call me|from now on|going forward|make sure|due (?:on|by)|ha(?:s|ve) to"
    "|(?:code|number|pin|password) is|no more than|under [$€£]\\d+|correction|make it \\w+"
    r"|nunca|deben?|al[eé]rgi\w+|presupuesto|jamais|dois|doit|niemals|muss|darf"
    r"|никогда|нельзя|долж\w+|решил\w*|аллерг\w+|бюджет|зовут"
    "|يجب|أبدا|اسمي|حساسية|ميزانية",
    "必须|不要|(?<!能)不能|不许|禁止|一定要|务必|决定|记住|过敏|预算|截止|我叫|以后[请都]|从现在"
    "|(?:密码|[编单账证卡]号)[是为：]|以内|不超过|[日号点]之?前|改[成为到]"
    "|至少|[最至]多|最[晚迟]|就[选定用按]|不[得准](?!不)|避[免开]"
    # 别 (don't) and 得 (has to) are also halves of many other words.
    "|(?<![特分区级类性告识个差辨派送离])别(?![的人处名墅致样客担急])"
    "|(?<![觉记值懂显获取难免])得[在是先要用有]"
    "|必ず|ないで|決め|予算|締め切り|アレルギー|申します"
    "|반드시|절대|결정|예산|알레르기"
    "|ต้อง|ห้าม|แพ้|ชื่อ|चाहिए",
)
_WISH = _cues(
    r"always|only|(?:not|no)(?! problem| worries)|can.t(?! wait)|cannot|without|unless"
    r"|instead|actually|prefer\w*|chose|confirm|please|should|let.s|(?:i|we) (?:want|need|use|live)"
    r"|i.d (?:like|rather)|i would like|i(?:.m| am)(?! so| sure| glad| \w+ing)|^(?:my|our)"
    "|^(?:use|keep|send|make|add|remove|change|put|set|book|cancel|write|answer|stop)"
    "|siempre|prefiero|quiero|necesito|sempre|não|quero|preciso|toujours|pas|sans|veux|voudrais"
    r"|immer|nicht|kein\w*|möchte|не|всегда|только|нужн\w+|хочу"
    "|لا|أريد|فقط|नहीं",
    "只能|只要|注意|我想|我要|请(?!问)|帮我|麻烦|希望|喜欢|不[吃用]|^我(?!觉得|知道|感觉|也|不知)"
    "|最好|需要|应该|不是|而不|保留|留着|^(?:把(?!我)|[先用加删改换写]|取消)|[寄发送交][到给]"
    "|ください|お願い|たいです|싶|주세요|อยาก",
)
_POLITE = _cues("(?:can|could|would) (?:you|we)|please", "帮我|能不能|麻烦|请")
_FINDING = _cues(
    "root cause|caused by|turns out|(?:bug|issue|problem|fix|reason) (?:is|was)|fixed"
    "|ha(?:s|ve) been \\w+ed|successfully|not (?:possible|allowed|eligible)",
    "原因是|问题[在是]|已经?[为成取修完提]|无法",
)
_PLACE = re.compile("地址|位于|[省市].{1,4}[区县]")
_UNSURE = _cues(
    r"(?:don.t|can.t) (?:know|remember|recall)|not (?:\w+ )?sure"
    "|don.t have .{0,30}(?:with me|handy)",
    "不知道|不清楚|不记得",
)
_IDENTIFIER_KEYS = ("_id", ".id", "_ids", "Id", "ID", "_number", "sku", "username", "编号", "单号")
_HANDLE_KEYS = ("path", "file", "url", "uuid", "code", "ref", "reference", "date", "号")
_DESCRIPTION_KEYS = ("name", "title", "subject", "label", "名称", "姓名", "标题")
_FAILURE = re.compile(
    r"(?<!\bis)(?:error|exception)(?: \w++)?: |\bfail(?:ed|ure)|denied|not found"
    "|错误|失败|エラー|ошибк"
)
_DEED = re.compile(
    r"(?:^|[_.-])(?:add|book|cancel|create|delete|edit|exchange|modify|move|pay|place|refund|remove"
    r"|reset|return|send|set|submit|transfer|update|write)(?!ment|ress|ting|ing|s_|s$)"
)
_PRONOUN = re.compile(r"(?:\w+, )?(?:its?|they|their|he|his|she|her|that)\b", re.IGNORECASE)


def names_identifier(key: str) -> bool:
    return key.endswith(_IDENTIFIER_KEYS) or key in ("id", "key", "number", "login")


def names_handle(key: str) -> bool:
    """Whether its value is something to find a thing by."""
    return names_identifier(key) or key.lower().endswith(_HANDLE_KEYS)


def names_deed(tool: str) -> bool:
    return bool(_DEED.search(tool.lower()))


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


def is_finding(text: str) -> bool:
    """Whether it sounds like a diagnosis or an outcome."""
    return bool(_FINDING.search(text.lower()))


def is_address(text: str) -> bool:
    return bool(_PLACE.search(text))


def is_polite_request(text: str) -> bool:
    return bool(_POLITE.search(text.lower()))


def is_aside(text: str) -> bool:
    """Whether it only asks, or admits to not knowing. The answer is what lasts."""
    return is_question(text) or bool(_UNSURE.search(text.lower()))


def is_failure(text: str) -> bool:
    return bool(_FAILURE.search(text.lower()))


def is_question(text: str) -> bool:
    return text.endswith(("?", "？", "؟"))
