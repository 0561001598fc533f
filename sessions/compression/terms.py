"""The words and values in a text, and how hard each would be to guess if it were lost."""

import re
from collections.abc import Iterable

IDENTIFIER = 16.0  # order numbers, paths, addresses: worthless unless exact
DATE = 12.0
FIGURE = 6.0  # a price, a time, a day or a long number
SYMBOL = 4.0  # max_retries, feature/login
NUMBER = 3.0
NAME = 2.0
WORD = 0.6
PAIR = 0.25  # two neighbouring characters, in a script that doesn't mark its words

# Thai, Lao, Myanmar, Khmer, kana and Han
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff"
_MARKS = "\u0300-\u036f\u0591-\u05c7\u064b-\u065f\u0900-\u0963\u0966-\u0dff"  # \w omits vowel signs
_LETTER = rf"[^\W\d_A-Za-z{_UNSPACED}]"
_TOKEN = re.compile(
    rf"[A-Za-z\d_~#@/$€£¥.](?:[A-Za-z\d_~#@/\\.:+%-]++|[?=&,](?=[A-Za-z\d])(?<![A-Za-z],)"
    rf"|[\u00c0-\u024f\u1e00-\u1eff]++)*+\(?"
    rf"|[{_UNSPACED}]++|(?:{_LETTER}|[{_MARKS}])(?:{_LETTER}|[A-Za-z{_MARKS}])*+"
)
_UNSPACED_RUN = re.compile(f"[{_UNSPACED}]")
_DATE = re.compile(r"\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4}")
_QUANTITY = re.compile(
    r"[$€£¥][\d.,]+\w?"  # money
    r"|(?:\d{1,4}(?:-\d{1,3})?|\d{1,3}(?:,\d{3})+)(?:[.,]\d+)?(?:[a-z%]{0,3}|-[a-z]+)"  # 2.5kg
    r"|\d\d?:\d\d[\d:+-]*(?:[ap]m)?|\d{4}-\d\d-\d\dT[\d:.+Z-]+"  # times
)
_SETTING = re.compile(r"[a-z]+=\d{1,4}|\d+(?:st|nd|rd|th)")
# Chinese and Japanese have no capitals, but a name often ends in what kind of thing it is.
_GRAMMAR = "的了是吗呢啊吧呀啦嗯哦我你您他她它这那个些就也还都很和在有不去到过\u3040-\u309f"
_HAN_NAME = re.compile(
    f"(?:[^{_GRAMMAR}]{{2,4}}[馆館园園殿塔楼店厅院山湖岛湾桥村镇城街巷站駅様]|[^{_GRAMMAR}]{{1,3}}"
    "(?:[寺庙宫坛陵]|公司|会社|大学|学校|中心|广场|大厦|银行|机场|先生|女士|老师|经理|さん))"
)
_PAIR = re.compile(f"(?=([^{_GRAMMAR}]{{2}}))")
_HAN_NUMBER = re.compile("[〇零一二两三四五六七八九十百千万亿]{2,}|(?:周|星期)[一二三四五六日]")
_EXTENSION = (
    "[chmr]|[ch]pp|cc|cs|go|rs|rb|sh|kt|php|sql|lua|vue|tf|s?css|[cm]?[jt]sx?|pyi?|ipynb|java|swift"
    "|md|rst|txt|log|[ct]sv|xml|html|jsonl?|ya?ml|toml|ini|cfg|conf|env|lock|db|parquet|zip|gz"
    "|pdf|(?:doc|xls|ppt)x?|png|jpe?g|gif|svg|mp[34]|com|org|net|io|dev|cn"
)
_PATH = re.compile(r"\w@\w|[/\\].*[/\\.]|^~?\.*/\w" rf"|\w\w\.(?:{_EXTENSION})$")
_PLACE_IN_FILE = re.compile(r"(?<=[A-Za-z]):\d.*")  # app.py:12:8
_MONTH = "(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)[a-z]{0,6}"
_DAY = re.compile(
    rf"\b(?:{_MONTH}\.? \d\d?(?!\d)|\d\d?\w{{0,2}} (?:of )?{_MONTH})"
    r"|[\d一二三四五六七八九十]{1,2}月[\d一二三四五六七八九十]{1,3}[日号]"
)
_STEM = 5  # letters
_DIGIT = re.compile(r"\d")
_LONGEST = 300  # beyond this it is a blob, which nobody will type again

_FILLER = frozenset(
    """a about after all also am an and any anything are as assist assistance at be been before but
    by can certainly could did do does else feel for free from further get got great had has have he
    hello help her here hey hi him his how i if in into is it its just know let like ll look make me
    more much my need now of oh ok okay on one or other our out perfect please proceed provide re
    really see she should so some sorry sure thank thanks that the their them then there these they
    this those to too understand up us ve very want was we welcome well were what when where which
    who will with would wow yeah you your amazing awesome cool glad good nice sounds totally
    """.split()  # noqa: SIM905
)

Terms = dict[str, float]


class Vocabulary:
    """Finds terms. It remembers the tokens it has seen, so make one for each piece of work."""

    def __init__(self, ignored: Iterable[str] = ()) -> None:
        self._tokens: dict[str, Terms] = {token: {} for token in ignored}

    def terms(self, text: str) -> Terms:
        """Each term of `text`, with its weight."""
        found: Terms = {}
        tokens = _TOKEN.findall(text)
        if tokens and tokens[0].istitle() and tokens[0].isalpha():
            next_is_plain = len(tokens) > 1 and tokens[1].islower()
            if next_is_plain or text.startswith((",", "!"), len(tokens[0])):
                tokens[0] = tokens[0].lower()  # its capital only opens the sentence
        for token in tokens:
            if token not in self._tokens:
                self._tokens[token] = _terms_of(token)
            found.update(self._tokens[token])
        if NUMBER in found.values():
            found.update(dict.fromkeys(_DAY.findall(text), FIGURE))
        return found


def stem_of(term: str) -> str:
    """Words that begin alike count as one, whatever their language."""
    return term[:_STEM] if term.isalpha() and term.islower() else term


def is_path(text: str) -> bool:
    return text.split() == [text] and bool(_PATH.search(text[:_LONGEST]))


def is_identifier(text: str) -> bool:
    """Whether the whole text is an id, a code, a path or an address."""
    return _weight(text) >= DATE and not _DATE.fullmatch(text)


def is_unspaced(text: str) -> bool:
    return bool(_UNSPACED_RUN.search(text))


def _terms_of(token: str) -> Terms:
    if _UNSPACED_RUN.match(token):
        return (
            dict.fromkeys(_PAIR.findall(token), PAIR)
            | dict.fromkeys(_HAN_NAME.findall(token), NAME)
            | dict.fromkeys(_HAN_NUMBER.findall(token), NUMBER)
        )
    called = token.endswith("(") and "." in token and "/" not in token  # rows.map( is no file
    token = token.rstrip(".:-#@\\(")
    if token.startswith("..."):
        token = token.lstrip(".")
    if not token or len(token) > _LONGEST:
        return {}
    if token.isalpha() and token.lower() in _FILLER:
        return {}
    if ":" in token and "." in token and "//" not in token:
        token = _PLACE_IN_FILE.sub("", token)
    weight = NAME if called else _weight(token)
    return {token if weight > NAME else token.lower(): weight} if weight else {}


def _weight(token: str) -> float:
    if _DIGIT.search(token):
        if _DATE.fullmatch(token):
            return DATE
        if len(token) < 3 or _SETTING.fullmatch(token):
            return NUMBER
        return FIGURE if len(token) < 4 or _QUANTITY.fullmatch(token) else IDENTIFIER
    if len(token) < 2:
        return 0
    if token.isalpha():
        if token.isascii() and token.isupper() and 5 <= len(token) <= 10:
            return DATE  # a booking code that happens to have no digit, or only a shout
        # In every language, the longer words are the rarer ones.
        return NAME if token != token.lower() else WORD * min(len(token), 12) / 6
    if _PATH.search(token):
        return IDENTIFIER
    if "_" in token or "/" in token:
        return SYMBOL
    return NAME if "." in token else WORD
