import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from devkit import text_corpus
from devkit.data import use_bundled_vocabularies
from devkit.generated_text import generated, repeats
from sessions.tokens.estimate import Estimate
from sessions.tokens.exact import Tiktoken

# Written by a model for these tests, and no part of the fit.
ENGLISH = [
    "I'd like to move my trip to next Friday, if there is still a seat by the window.",
    "Sure. The morning train leaves at 8:15 and arrives just before noon. Shall I book it?",
    "The committee postponed its decision, citing uncertainty about long-term maintenance costs.",
    "Here's what I found:\n\n1. **Check the logs** first.\n2. Restart the worker if it's stuck.",
    "My grandmother kept bees, and every autumn the kitchen smelled of wax and warm honey.",
    "Photosynthesis converts light into chemical energy, which the plant stores as sugar.",
    "Thanks, that worked! Could you also explain why the second test was failing yesterday?",
    "We could meet at the station, walk along the river, and get lunch near the old market.",
    "I can't see an order under that name. Do you have the number from your receipt?",
    "Rents rose by 4% last year, while wages in most of the region barely moved at all.",
    "Cut the onions finely, fry them in butter until golden, then add the rice and stock.",
    "He said he'd call back after the meeting, but it's been three hours and I'm getting worried.",
    "The index speeds up reads, though every write now has to update it as well.",
    "Remind me on Tuesday to renew my passport and to ask Priya about the budget.",
]
LANGUAGES = {
    "Finnish": "Haluaisin siirtää matkani ensi perjantaille, jos junassa on vielä tilaa. "
    "Voisitteko lähettää uuden lipun sähköpostiini ja kertoa, paljonko muutos maksaa?",
    "Polish": "Chciałbym przełożyć podróż na przyszły piątek, jeśli w pociągu są jeszcze miejsca. "
    "Czy możecie wysłać mi nowy bilet i powiedzieć, ile kosztuje ta zmiana?",
    "Turkish": "Trende hâlâ yer varsa yolculuğumu gelecek cumaya ertelemek istiyorum. "
    "Yeni bileti bana gönderip değişikliğin ne kadar tutacağını söyleyebilir misiniz?",
    "Vietnamese": "Tôi muốn dời chuyến đi sang thứ Sáu tuần sau nếu tàu vẫn còn chỗ. "
    "Bạn có thể gửi vé mới cho tôi và cho biết phí thay đổi là bao nhiêu không?",
    "Swahili": "Ningependa kuahirisha safari yangu hadi Ijumaa ijayo ikiwa bado kuna nafasi. "
    "Je, mnaweza kunitumia tiketi mpya na kuniambia gharama ya mabadiliko haya?",
    "German": "Ich möchte meine Reise auf nächsten Freitag verschieben, falls noch Plätze frei "
    "sind. Können Sie mir die neue Fahrkarte schicken und sagen, was die Änderung kostet?",
    "Russian": "Я хотел бы перенести поездку на следующую пятницу, если в поезде ещё есть места. "
    "Можете прислать мне новый билет и сказать, сколько стоит обмен?",
    "Greek": "Θα ήθελα να μεταφέρω το ταξίδι μου την επόμενη Παρασκευή, αν υπάρχουν θέσεις. "
    "Μπορείτε να μου στείλετε το νέο εισιτήριο και να μου πείτε πόσο κοστίζει;",
    "Arabic": "أود تأجيل رحلتي إلى يوم الجمعة القادم إذا كانت هناك مقاعد متاحة في القطار. "
    "هل يمكنكم إرسال التذكرة الجديدة وإخباري بتكلفة هذا التغيير؟",
    "Hebrew": "אני רוצה לדחות את הנסיעה ליום שישי הבא, אם עדיין יש מקום ברכבת. "
    "תוכלו לשלוח לי את הכרטיס החדש ולומר לי כמה עולה השינוי?",
    "Hindi": "अगर ट्रेन में अभी भी जगह है तो मैं "
    "अपनी यात्रा अगले शुक्रवार को करना चाहूँगा। "
    "क्या आप मुझे नया टिकट भेज सकते हैं "
    "और बता सकते हैं कि इसमें कितना खर्च आएगा?",
    "Thai": "ฉันอยากเลื่อนการเดินทางไปเป็นวันศุกร์หน้า "
    "ถ้ารถไฟยังมีที่นั่งว่างอยู่ "
    "ช่วยส่งตั๋วใบใหม่ให้ฉันและบอกด้วยว่าต้องจ่ายเพิ่มเท่าไรได้ไหม",
    "Georgian": "მინდა ჩემი მოგზაურობა მომავალ პარასკევს გადავიტანო, თუ ადგილები კიდევ არის. "
    "შეგიძლიათ ახალი ბილეთი გამომიგზავნოთ და მითხრათ, რა ღირს ეს ცვლილება?",
    "Amharic": "ባቡሩ ላይ ቦታ ካለ ጉዞዬን ወደሚቀጥለው ዓርብ ማዛወር እፈልጋለሁ። "
    "አዲሱን ትኬት ልትልኩልኝ እና ዋጋው ስንት እንደሆነ ልትነግሩኝ ትችላላችሁ?",
    "Chinese": "如果火车上还有座位，我想把行程改到下周五。"
    "请把新的车票发给我，并告诉我改签需要多少钱。"
    "到了以后我打算先去博物馆，晚上再和老朋友一起吃饭。",
    "Japanese": "まだ席が空いていれば、旅行を来週の金曜日に変更したいです。"
    "新しい切符を送って、変更にいくらかかるか教えていただけますか。",
    "Korean": "기차에 아직 자리가 있다면 여행을 다음 주 금요일로 미루고 싶습니다. "
    "새 표를 보내 주시고 변경하는 데 비용이 얼마나 드는지 알려 주시겠어요?",
}

estimate = Estimate().count


@pytest.fixture(scope="module")
def ratio():
    use_bundled_vocabularies()
    exact = Tiktoken("gpt-4o").count
    return lambda texts: sum(map(estimate, texts)) / sum(map(exact, texts))


def out_of_bounds(kinds, ratio):
    ratios = {kind: (ratio(texts), *text_corpus.bounds(kind)) for kind, texts in kinds.items()}
    return {kind: value for kind, (value, low, high) in ratios.items() if not low <= value <= high}


def test_english_is_estimated_a_little_high(ratio):
    assert 1.0 <= ratio(ENGLISH) <= 1.2


@pytest.mark.parametrize("language", LANGUAGES)
def test_one_short_message_in_any_language_is_near_its_count(language, ratio):
    assert 0.9 <= ratio([LANGUAGES[language]]) <= 1.6  # the bounds of 0.9 to 1.4 are for sums


def test_mixed_scripts_keep_their_bounds_as_prose_and_in_json(ratio):
    assert 0.9 <= ratio(LANGUAGES.values()) <= 1.4
    assert 1.0 <= ratio([json.dumps(LANGUAGES, ensure_ascii=False)]) <= 1.2
    assert 0.9 <= ratio([json.dumps(LANGUAGES)]) <= 1.4


def test_numbers_ids_records_and_symbols_keep_their_bounds(ratio):
    assert out_of_bounds(generated(seed=2), ratio) == {}


def test_conversations_outside_the_fit_keep_their_bounds(ratio, dataset):
    assert out_of_bounds(text_corpus.sampled(text_corpus.conversations(1, dataset)), ratio) == {}


def test_repetition_is_never_counted_short(ratio):
    texts = [*repeats(), *(f"{word} " * 500 for word in ("word", "test", "the", "data"))]

    assert [text[:4] for text in texts if ratio([text]) < 0.9] == []


@pytest.mark.parametrize("language", ["Chinese", "Japanese", "Korean"])
def test_east_asian_prose_takes_most_of_a_token_a_character(language):
    assert 600 <= estimate((LANGUAGES[language] * 20)[:1_000]) <= 1_300


def test_a_huge_text_counts_as_the_sum_of_its_parts():
    parts = [" ".join(ENGLISH) * 400, LANGUAGES["Chinese"] * 1_000, "0123456789" * 20_000]

    assert estimate("".join(parts) * 7) == pytest.approx(7 * sum(map(estimate, parts)), rel=0.03)


@settings(derandomize=True, deadline=None)
@given(st.text(st.characters(exclude_categories=())), st.sampled_from([1, 300]))
def test_any_string_has_a_count_and_only_the_empty_one_is_free(text, times):
    count = estimate(text * times)

    assert type(count) is int
    assert count > 0 if text else count == 0
