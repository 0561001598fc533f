"""The demo's conversation: a team's trip is planned, and the details come early."""

import json
from typing import Any

from sessions import Json

QUESTION, DETAIL = "What was wrong with the cheaper flights?", "land near midnight"


def _user(text: str) -> Json:
    return {"role": "user", "content": text}


def _assistant(text: str) -> Json:
    return {"role": "assistant", "content": text}


def _tool(name: str, result: Any, /, **arguments: Any) -> list[Json]:
    function = {"name": name, "arguments": json.dumps(arguments)}
    call = {"id": f"call_{name}", "type": "function", "function": function}
    return [
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": call["id"], "content": json.dumps(result)},
    ]


def _rows(columns: str, *rows: tuple[Any, ...]) -> list[Json]:
    return [dict(zip(columns.split(), row, strict=True)) for row in rows]


_FLIGHTS = _rows(
    "flight departs arrives stops fare_eur checked_bag",
    ("TP531", "06:10", "08:55", 0, 118, False),
    ("TP535", "11:40", "14:25", 0, 164, True),
    ("LH1166", "12:15", "17:30", 1, 149, True),
    ("FR1143", "20:50", "23:35", 0, 89, False),
)
_HOTELS = _rows(
    "hotel area nightly_eur step_free meeting_room",
    ("Casa do Miradouro", "Alfama", 96, False, True),
    ("Hotel Ribeira Nova", "Cais do Sodre", 112, True, True),
    ("Jardim Suites", "Principe Real", 158, True, False),
    ("Oriente Lodge", "Parque das Nacoes", 84, True, False),
)
_RESTAURANTS = _rows(
    "name menu_eur nut_free_kitchen step_free",
    ("Tasca da Vela", 38, True, True),
    ("O Pomar", 45, False, True),
    ("Sete Colinas", 52, True, False),
)
_OUTINGS = _rows(
    "outing hours each_eur step_free",
    ("Tile painting workshop", 3, 42, True),
    ("Sunset sail on the Tagus", 2, 55, True),
    ("Castle and old town walk", 4, 25, False),
)
_FORECAST = _rows(
    "date sky high_c wind_kmh",
    ("05-12", "sunny", 23, 12),
    ("05-13", "showers", 19, 38),
    ("05-14", "sunny", 24, 14),
)

MESSAGES: list[Json] = [
    {"role": "system", "content": "You plan team trips. Ask before you book anything."},
    _user("Plan our team's trip from Berlin to Lisbon, 12 to 15 May. We are 8 people."),
    _assistant("Gladly. What is the budget, and is there anything that I should plan around?"),
    _user("The budget is 6,500 euros. Priya is allergic to peanuts, and Tom uses a wheelchair."),
    _assistant("Noted. I'll keep everything step-free and nut-free, and begin with the flights."),
    *_tool("search_flights", _FLIGHTS, origin="BER", destination="LIS", date="05-12"),
    _assistant(
        "There are four. TP535 is direct, leaves at 11:40 and includes a bag, for 164 euros "
        "return. The cheaper ones leave at dawn, land near midnight or stop on the way."
    ),
    _user("Book TP535 for all of us."),
    *_tool("book_flight", {"booking": "QX7-4LM", "total_eur": 1312}, flight="TP535", seats=8),
    _assistant("Done. The flight's booking code is QX7-4LM. Shall I look for a hotel next?"),
    _user("Yes please. It must have a meeting room."),
    *_tool("search_hotels", _HOTELS, city="Lisbon", nights=3, rooms=8),
    _assistant(
        "Only Hotel Ribeira Nova is step-free and has a meeting room too. It is by the river, "
        "a short roll from the ferries, and costs 112 euros a night for each room."
    ),
    _user("That sounds lovely. Go ahead."),
    *_tool("book_hotel", {"booking": "RN-20418", "total_eur": 2688}, hotel="Hotel Ribeira Nova"),
    _assistant("Eight rooms are booked under RN-20418, and one of them has a roll-in shower."),
    _user("Great. Now find us dinner for the first evening."),
    *_tool("search_restaurants", _RESTAURANTS, near="Cais do Sodre", guests=8),
    _assistant(
        "Tasca da Vela suits everyone: a nut-free kitchen, no steps, and a set menu at 38 euros. "
        "Each of the others fails on one of the two."
    ),
    _user("Reserve it for 20:00."),
    *_tool("reserve_table", {"booking": "TV-881"}, name="Tasca da Vela", time="20:00"),
    _assistant("The table is reserved under TV-881. Would you like something for the afternoons?"),
    _user("Yes, something that gets us away from our laptops."),
    *_tool("search_outings", _OUTINGS, city="Lisbon", guests=8),
    _assistant(
        "The tile workshop and the sunset sail are both step-free. The castle walk is all "
        "cobbles and stairs, so I would leave that one out."
    ),
    _user("Let's do both. Which day is better for the boat?"),
    *_tool("get_forecast", _FORECAST, city="Lisbon"),
    _assistant("The 13th is wet and windy, so paint tiles then, and sail on the 14th in the sun."),
    _user("Perfect. How much of the budget is left?"),
    _assistant("Flights, hotel, dinner and outings come to 5,080 euros, which leaves 1,420."),
]

WRONG_TURN: list[Json] = [
    _user("Spend the rest on a day trip to Porto."),
    _assistant("Porto is three hours each way, so that would cost you the workshop or the sail."),
]

BETTER_TURN: list[Json] = [
    _user("Keep the rest for taxis and a farewell lunch."),
    _assistant("Will do. I'll set aside 400 euros for accessible taxis, and 1,020 for meals."),
]
