"""Two friends' talk over most of a year, with questions about it, in the shape of LoCoMo."""

from collections import defaultdict
from datetime import datetime, timedelta
from pathlib import Path
from random import Random

SITTINGS = 20
NAMES = ("Noor", "Callum", "Beatriz", "Idris", "Wren", "Matteo", "Saskia", "Joel")
GREETINGS = (
    ("Hello {B}! Sorry I went quiet, the last few days ran away from me.", "Same here, {A}."),
    ("{B}, have you got a minute? I've just sat down with a cup of tea.", "For you, always."),
    ("Evening, {B}. How has your week been so far?", "Long, but nothing went badly wrong."),
)
SMALL_TALK = (
    ("Has it stopped raining where you are?", "For about ten minutes, just after I got indoors."),
    ("I slept terribly, and I've been useless all day.", "Go to bed early. The washing can wait."),
    ("Are you still watching that detective series?", "Yes, though I've lost track of who's dead."),
    ("What are you having for dinner? I need ideas.", "Whatever is in the fridge, with an egg on."),
    ("Work was one meeting after another today.", "Did any of them decide anything, at least?"),
    ("We really ought to meet up properly soon.", "We always say that. Send me some dates."),
    (
        "The bus was so late that I gave up and walked.",
        "At least you got some fresh air out of it.",
    ),
    ("I've been trying to look at my phone less.", "And yet here we both are, typing away."),
    (
        "Have you read anything good lately?",
        "I keep starting things and falling asleep on page six.",
    ),
    ("I finally cleared out the cupboard in the hall.", "Brave. I'm frightened to open mine."),
    ("The market was packed this morning.", "It always is when the sun comes out for an hour."),
    ("I can't believe how quickly this year is going.", "Don't. I still have last year's list."),
)


def story_lines():
    """Each story of long_talk.txt as its lines. The file's header explains them."""
    _, *stories = Path(__file__).with_suffix(".txt").read_text("utf-8").split("\n\n")
    return [story.splitlines() for story in stories]


class Talk:
    def __init__(self, seed):
        self.random = Random(f"talk {seed}")
        self.speakers = self.random.sample(NAMES, 2)
        self.sittings, self.questions = defaultdict(list), []
        start = datetime(2025, 1, 6, 18)
        self.dates = [
            start + timedelta(days=14 * n + self.random.randrange(9), minutes=7 * n)
            for n in range(SITTINGS)
        ]

    def say(self, sitting, speaker, text):
        """Returns the turn's id."""
        turns = self.sittings[sitting]
        id = f"D{sitting + 1}:{len(turns) + 1}"
        turns.append({"speaker": speaker, "dia_id": id, "text": text})
        return id

    def chat(self, sitting, exchanges):
        first, second = self.random.sample(self.speakers, 2)
        for opening, reply in exchanges:
            self.say(sitting, first, opening.format(A=first, B=second))
            self.say(sitting, second, reply.format(A=first, B=second))

    def tell(self, lines):
        words = dict(zip("AB", self.random.sample(self.speakers, 2), strict=True))
        sittings = sorted(self.random.sample(range(SITTINGS), lines.count("---") + 1))
        evidence = []
        for line in lines:
            words["date"] = f"{self.dates[sittings[0]]:%d %B %Y}"
            if line == "---":
                sittings.pop(0)
            elif line.startswith("?"):
                category, question, answer = line[2:].format(**words).split(" | ")
                asked = {"question": question, "answer": answer, "category": int(category)}
                self.questions.append({**asked, "evidence": evidence})
                evidence = []
            elif " = " in line:
                name, choices = line.split(" = ")
                words[name] = self.random.choice(choices.split(" | "))
            else:
                speaker, text = line.format(**words).split(": ", 1)
                id = self.say(sittings[0], words[speaker[-1]], text)
                if speaker.startswith("*"):
                    evidence.append(id)


def talk(seed):
    made = Talk(seed)
    for sitting in range(SITTINGS):
        made.chat(sitting, [made.random.choice(GREETINGS), *made.random.sample(SMALL_TALK, 3)])
    for lines in story_lines():
        made.tell(lines)
    conversation = {"speaker_a": made.speakers[0], "speaker_b": made.speakers[1]}
    for sitting, date in enumerate(made.dates):
        made.chat(sitting, made.random.sample(SMALL_TALK, 2))
        conversation[f"session_{sitting + 1}_date_time"] = f"{date:%I:%M %p on %d %B, %Y}"
        conversation[f"session_{sitting + 1}"] = made.sittings[sitting]
    return {"sample_id": f"sample-{seed}", "conversation": conversation, "qa": made.questions}
