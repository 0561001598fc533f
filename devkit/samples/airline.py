"""Support chats with tools, for an invented airline, in the openai format."""

import json
from itertools import cycle
from random import Random

from devkit.build import assistant, system, user

POLICY = """You are the support assistant of Larkspur Air. Today is 3 March 2026.

Find the customer's profile before you discuss a booking, and never reveal another person's
details. Say what a change will cost, and wait for a clear yes before you make it. Use one tool
at a time.

Saver fares cannot be refunded, but their value can be kept as a voucher for a year. Standard
fares can be moved for the difference in price. Flex fares can be moved or refunded without a
fee.

Each passenger may bring one cabin bag. A checked bag costs 35 euros, and nobody may check more
than three. Seats can be chosen until check-in closes, which is forty minutes before departure.

If we delayed a flight by more than three hours, apologise and offer a voucher of 60 euros. Do
not promise anything that these rules don't cover. Offer to pass the customer to a colleague
instead."""
FIRST_NAMES = ("Ines", "Tomasz", "Amara", "Henrik", "Yusuf", "Clodagh", "Ravi", "Marguerite")
LAST_NAMES = ("Okafor", "Lindqvist", "Moreau", "Haddad", "Brennan", "Kowalczyk", "Tanaka")
AIRPORTS = {"LIS": "Lisbon", "OSL": "Oslo", "VIE": "Vienna", "DUB": "Dublin", "ATH": "Athens"}
AIRPORTS |= {"KRK": "Krakow", "NAP": "Naples", "HEL": "Helsinki", "LYS": "Lyon"}
REASONS = (
    "My sister's wedding has been moved, so the dates no longer work.",
    "A meeting came up at work that I really can't get out of.",
    "My father is having an operation that week and I want to be with him.",
    "The friend I was going to stay with has just told me she'll be away.",
    "I mixed up the school holidays when I booked, which is entirely my own fault.",
)
AGREEMENTS = ("Yes, go ahead.", "That's fine, please do it.", "Not ideal, but all right. Yes.")


class Chat:
    def __init__(self, seed):
        self.random = random = Random(f"airline {seed}")
        self.first, self.last = random.choice(FIRST_NAMES), random.choice(LAST_NAMES)
        self.customer = f"cus_{random.getrandbits(32):08x}"
        self.card = f"pm_{random.getrandbits(32):08x}"
        self.bookings = [
            self.new_booking(city) for city in random.sample(list(AIRPORTS), 3 + seed % 3)
        ]
        self.messages = [system(POLICY)]

    def new_flight(self, origin, destination, day):
        hour, minute = self.random.randrange(6, 20), self.random.randrange(0, 60, 5)
        return {
            "flight": f"LK{self.random.randrange(1_000, 10_000)}",
            "from": origin,
            "to": destination,
            "date": f"2026-04-{day:02}",
            "departs": f"{hour:02}:{minute:02}",
            "arrives": f"{hour + 3:02}:{minute:02}",
            "price_eur": self.random.randrange(59, 340),
        }

    def new_booking(self, destination):
        letters = "".join(self.random.choices("BCDFGHJKMNPQRTVWXZ", k=4))
        day = self.random.randrange(1, 18)
        return {
            "reference": f"{letters[:2]}{self.random.randrange(10, 100)}{letters[2:]}",
            "fare": self.random.choice(["Saver", "Standard", "Flex"]),
            "passengers": [{"name": f"{self.first} {self.last}", "checked_bags": 0, "seat": None}],
            "legs": [
                self.new_flight("AMS", destination, day),
                self.new_flight(destination, "AMS", day + 6),
            ],
            "paid_with": self.card,
        }

    def hear(self, *texts):
        self.messages.append(user(self.random.choice(texts)))

    def say(self, text):
        self.messages.append(assistant(text))

    def call(self, name, result, **arguments):
        id = f"call_{self.random.randrange(6)}"  # ids repeat, as some servers' do
        function = {"name": name, "arguments": json.dumps(arguments)}
        made = [{"id": id, "type": "function", "function": function}]
        self.messages += [
            {"role": "assistant", "content": None, "tool_calls": made},
            {"role": "tool", "tool_call_id": id, "content": json.dumps(result)},
        ]


def identify(chat):
    chat.hear(
        "Hello, I have a few things to sort out about my trips in April.",
        "Hi there. Your app keeps logging me out, so could you help me with my bookings?",
        "Good morning! I need to make some changes, and I don't have the references with me.",
    )
    chat.say("Of course. Could you give me your customer number? It is at the top of our emails.")
    chat.hear(f"It's {chat.customer}.", f"I think this is it: {chat.customer}")
    profile = {
        "customer_id": chat.customer,
        "name": f"{chat.first} {chat.last}",
        "email": f"{chat.first}.{chat.last}@example.org".lower(),
        "cards": [{"id": chat.card, "ends_in": str(chat.random.randrange(1_000, 10_000))}],
        "bookings": [booking["reference"] for booking in chat.bookings],
    }
    chat.call("find_customer", profile, customer_id=chat.customer)
    for booking in chat.bookings:
        chat.call("read_booking", booking, reference=booking["reference"])
    trips = ", ".join(AIRPORTS[booking["legs"][0]["to"]] for booking in chat.bookings)
    chat.say(f"Thank you, {chat.first}. I can see trips to {trips}. Which shall we start with?")


def move_flight(chat, booking, city):
    leg = booking["legs"][0]
    day = int(leg["date"][-2:]) + 2
    chat.hear(f"Can I fly out to {city} on {day} April instead? {chat.random.choice(REASONS)}")
    flights = [chat.new_flight("AMS", leg["to"], day) for _ in range(4)]
    chat.call("search_flights", flights, origin="AMS", to=leg["to"], date=flights[0]["date"])
    lines = [
        f"- **{f['flight']}** leaves at {f['departs']}, for €{f['price_eur']}" for f in flights
    ]
    chat.say("These flights still have seats:\n\n" + "\n".join(lines) + "\n\nWhich suits you best?")
    chosen = chat.random.choice(flights)
    chat.hear(f"The one at {chosen['departs']}, please. How much more would I have to pay?")
    extra = max(0, chosen["price_eur"] - leg["price_eur"])
    chat.say(f"The difference is €{extra}, and your return stays as it is. Shall I change it?")
    chat.hear(*AGREEMENTS)
    changed = {**booking, "legs": [chosen, booking["legs"][1]]}
    ids = {"reference": booking["reference"], "flight": chosen["flight"], "card": chat.card}
    chat.call("change_flight", changed, **ids)
    chat.say(f"Done. You now leave for {city} on {day} April at {chosen['departs']}.")


def cancel(chat, booking, city):
    chat.hear(f"I have to cancel {city} altogether. {chat.random.choice(REASONS)}")
    total = sum(leg["price_eur"] for leg in booking["legs"])
    way = "a refund to your card" if booking["fare"] == "Flex" else "a voucher"
    chat.say(
        f"I'm sorry to hear that. On a {booking['fare']} fare you would get €{total} as {way}."
    )
    chat.hear("Is there really no other option?", "And how long does that usually take?")
    chat.say("It is all that this fare allows, and takes up to five working days. Shall I cancel?")
    chat.hear(*AGREEMENTS)
    outcome = {"reference": booking["reference"], "status": "cancelled", "returned_eur": total}
    chat.call("cancel_booking", outcome, reference=booking["reference"])
    chat.say(f"Your trip to {city} is cancelled, and a confirmation is on its way to you.")


def add_bags(chat, booking, city):
    bags, reference = chat.random.randrange(2, 4), booking["reference"]
    chat.hear(f"For {city} I'll need {bags} checked bags, as I'm taking presents for everyone.")
    chat.say(f"That comes to €{35 * bags}, charged to the card that you booked with. Is that okay?")
    chat.hear(*AGREEMENTS)
    if chat.random.random() < 0.4:
        error = {"error": "The payment service timed out. Nothing was charged."}
        chat.call("add_bags", error, reference=reference, count=bags, card=chat.card)
    receipt = {"receipt": f"rc_{chat.random.getrandbits(24):06x}", "charged_eur": 35 * bags}
    chat.call("add_bags", receipt, reference=reference, count=bags, card=chat.card)
    chat.say(f"I've added {bags} bags of up to 23 kg each. Your receipt is {receipt['receipt']}.")


def choose_seat(chat, booking, city):
    flight = booking["legs"][1]["flight"]
    chat.hear(f"Could I have an aisle seat on the way home from {city}? I have a bad knee.")
    rows = sorted(chat.random.sample(range(3, 30), 6))
    free = [{"seat": f"{row}C", "position": "aisle", "extra_legroom": row < 8} for row in rows]
    chat.call("free_seats", free, flight=flight)
    chat.say(f"The aisle seat nearest the front is {rows[0]}C. Would you like that one?")
    chat.hear(*AGREEMENTS)
    seat = {"reference": booking["reference"], "flight": flight, "seat": f"{rows[0]}C"}
    chat.call("assign_seat", {"status": "confirmed", **seat}, **seat)
    chat.say(f"Seat {rows[0]}C is yours. The crew can also help you board early if you ask.")


def conversation(seed):
    """A customer has several bookings, all looked up at the start, and an errand for each."""
    chat = Chat(seed)
    identify(chat)
    errands = cycle(chat.random.sample([move_flight, cancel, add_bags, choose_seat], 4))
    for booking in chat.random.sample(chat.bookings, len(chat.bookings)):
        next(errands)(chat, booking, AIRPORTS[booking["legs"][0]["to"]])
    chat.hear("That's everything, thank you for your patience.", "Great, that's all for today.")
    return chat.messages
