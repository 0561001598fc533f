import base64
import io
import random
import wave

import pytest
from PIL import Image
from pypdf import PdfWriter

from devkit.data import FORMATS
from sessions.messages.parts import Media
from sessions.tokens.estimate import Estimate
from sessions.tokens.media import media_tokens
from sessions.tokens.media_file import MOST_READ, MediaFile


def picture(width, height, kind="PNG"):
    file = io.BytesIO()
    Image.new("L", (width, height)).save(file, kind)
    return file.getvalue()


def pdf(pages):
    writer, file = PdfWriter(), io.BytesIO()
    for _ in range(pages):
        writer.add_blank_page(595, 842)
    writer.write(file)
    return file.getvalue()


def recording(seconds, rate):
    file = io.BytesIO()
    with wave.open(file, "wb") as sound:
        sound.setparams((1, 2, rate, 0, "NONE", ""))
        sound.writeframes(bytes(2 * rate * seconds))
    return file.getvalue()


def encoded(data):
    return base64.b64encode(data).decode()


@pytest.mark.parametrize(
    ("format", "size", "tokens"),
    [
        ("openai", (512, 256), 85 + 170),
        ("openai", (4032, 3024), 14_364),
        ("responses", (640, 360), 85 + 2 * 170),
        ("anthropic", (960, 540), 35 * 20 + 4),
        ("anthropic", (4032, 3024), 4_784 + 4),
        ("gemini", (64, 64), 1_120),
        ("gemini", (2304, 1536), 6 * 258),
    ],
)
def test_an_image_is_billed_by_its_pixels(format, size, tokens):
    assert media_tokens(Media("image", data=encoded(picture(*size))), format) == tokens


@pytest.mark.parametrize("kind", ["PNG", "JPEG", "GIF", "WEBP"])
@pytest.mark.parametrize(
    "spell",
    [
        bytes,
        encoded,
        lambda data: base64.urlsafe_b64encode(data).decode().rstrip("="),
        lambda data: base64.encodebytes(data).decode(),
    ],
)
def test_the_size_is_found_in_every_file_type_and_encoding(kind, spell):
    image = Media("image", data=spell(picture(280, 140, kind)))

    assert media_tokens(image, "anthropic") == 10 * 5 + 4


def test_less_detail_costs_less():
    data = picture(3000, 2000)
    low, high, auto = (
        media_tokens(Media("image", data=data, detail=detail), "openai")
        for detail in ("low", "high", "auto")
    )

    assert 85 <= low < 400 < high < auto
    assert media_tokens(Media("image", data=data, detail="low"), "responses") == low


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("data", [None, "", "not base64 é\ud800", "A" * 1_000_000, b"\xff\xd8\xff"])
def test_an_image_of_unknown_size_counts_as_a_large_one(format, data):
    known = media_tokens(Media("image", data=picture(1280, 1024)), format)

    assert known <= media_tokens(Media("image", data=data), format) < 3_000


@pytest.mark.parametrize("format", FORMATS)
def test_a_pdf_is_billed_by_its_pages(format):
    one, forty = (media_tokens(Media("file", data=encoded(pdf(n))), format) for n in (1, 40))

    assert one >= 258
    assert forty == 40 * one


def test_a_text_file_is_billed_as_its_text():
    text = "Passengers may change a flight up to a day before it leaves.\n" * 5_000
    file = Media("file", "text/plain", encoded(text.encode()))

    assert media_tokens(file, "gemini") == pytest.approx(Estimate().count(text), rel=0.02)


@pytest.mark.parametrize("rate", [8_000, 44_100])
def test_sound_is_billed_by_its_duration(rate):
    sound = Media("audio", "audio/wav", encoded(recording(7, rate)))

    assert (media_tokens(sound, "gemini"), media_tokens(sound, "openai")) == (7 * 32, 7 * 10)


@pytest.mark.parametrize(
    ("kind", "start"),
    [("image", b"\xff\xd8\xff"), ("file", b"%PDF-1.7\n"), ("audio", b"ID3"), ("video", b"")],
)
def test_little_of_a_huge_damaged_attachment_is_decoded(kind, start, monkeypatch):
    sizes, read = [], MediaFile.read
    monkeypatch.setattr(MediaFile, "read", lambda *args: sizes.append(args[2]) or read(*args))

    assert media_tokens(Media(kind, data=encoded(start + bytes(20_000_000))), "gemini") > 0
    assert sum(sizes) < 2 * MOST_READ


def test_a_file_damaged_anywhere_still_has_a_cost():
    rng = random.Random(0)
    files = [("image", picture(9, 9, "JPEG")), ("file", pdf(2)), ("audio", recording(1, 100))]
    for kind, data in files * 200:
        damaged = bytearray(data)
        damaged[rng.randrange(len(data))] = rng.randrange(256)
        assert media_tokens(Media(kind, data=encoded(damaged)), "openai") > 0
