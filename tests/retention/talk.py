"""Conversations made up for these tests, in domains that the real ones don't cover."""

import random
from itertools import product

from devkit.build import tool
from sessions import KeyFacts

PRODUCTS = {
    "Desk Lamp": {
        "color": "black white silver",
        "power": "USB battery mains",
        "light": "warm cold",
    },
    "Backpack": {"color": "navy green grey", "size": "small medium large", "cloth": "nylon canvas"},
    "Keyboard": {"switch": "clicky linear tactile", "layout": "full compact", "case": "steel oak"},
    "Kettle": {"body": "glass copper plastic", "volume": "1L 2L", "color": "red cream blue"},
    "Tent": {"sleeps": "two four six", "season": "summer winter", "color": "orange olive"},
}


def user(text):
    return {"role": "user", "content": text}


def assistant(text):
    return {"role": "assistant", "content": text}


def shop(seed):
    """A customer exchanges two items. The agent names them in words, and needs their ids last."""
    rng = random.Random(seed)

    def digits(count):
        return str(rng.randrange(10 ** (count - 1), 10**count))

    def catalogue(name, options):
        kinds = rng.sample(list(product(*map(str.split, options.values()))), 12)
        variants = [
            {
                "item_id": digits(10),
                "options": dict(zip(options, kind, strict=True)),
                "available": rng.random() < 0.7,
                "price": rng.randrange(2_000, 30_000) / 100,
            }
            for kind in kinds
        ]
        by_id = {variant["item_id"]: variant for variant in variants}
        return {"name": name, "product_id": digits(10), "variants": by_id}

    def item(name):
        variant = dict(rng.choice(list(products[name]["variants"].values())))
        del variant["available"]
        return {"name": name, "product_id": products[name]["product_id"], **variant}

    def described(name, variant):
        return f"{name} ({', '.join(variant['options'].values())})"

    products = {name: catalogue(name, options) for name, options in PRODUCTS.items()}
    customer, card = f"noor_haddad_{digits(4)}", f"paypal_{digits(7)}"
    address = {"street": f"{digits(3)} Alder Road", "city": "Tacoma", "zip": digits(5)}
    orders = [
        {
            "order_id": f"#W{digits(7)}",
            "user_id": customer,
            "address": address,
            "items": [item(name) for name in rng.sample(list(products), 3)],
            "fulfillments": [{"tracking_id": [digits(12)]}],
            "status": status,
            "payments": [{"type": "payment", "amount": 310.5, "payment_method_id": card}],
        }
        for status in ["pending", "cancelled", "delivered"][rng.randrange(3) :]
    ]
    profile = {
        "name": {"first_name": "Noor", "last_name": "Haddad"},
        "address": address,
        "email": f"noor{digits(4)}@example.com",
        "payment_methods": {card: {"source": "paypal", "id": card}},
        "orders": [order["order_id"] for order in orders],
    }
    order = orders[-1]
    old = rng.sample(order["items"], 2)
    stock = ([v for v in products[o["name"]]["variants"].values() if v["available"]] for o in old)
    new = [rng.choice(variants) for variants in stock]
    wanted = [described(o["name"], n) for o, n in zip(old, new, strict=True)]

    talk = [
        user(f"Hi, I'd like to exchange the {old[0]['name']} and the {old[1]['name']} I received."),
        assistant("I can help with that. Could you give me your name and zip code?"),
        user(f"Noor Haddad, {address['zip']}. I don't remember the order number."),
        *tool("find_user", customer, name="Noor Haddad", zip=address["zip"]),
        *tool("get_user", profile, user_id=customer),
    ]
    for each in orders:
        talk += tool("get_order", each, order_id=each["order_id"])
    talk += [
        assistant(f"Both are in order {order['order_id']}. What would you like instead?"),
        user(f"I'd like the {wanted[0]}, and the {wanted[1]}."),
    ]
    for each in old:
        talk += tool("get_product", products[each["name"]], product_id=each["product_id"])
    offers = "\n".join(f"- {w}: ${n['price']}" for w, n in zip(wanted, new, strict=True))
    return [
        *talk,
        assistant(f"Both are in stock:\n{offers}\nHow would you like to pay the difference?"),
        user("With PayPal, please."),
        assistant("You will get an email on how to send the old items back. Shall I go ahead?"),
        user("Yes."),
        *tool(
            "exchange_items",
            {"status": "exchange requested"},
            order_id=order["order_id"],
            item_ids=[each["item_id"] for each in old],
            new_item_ids=[each["item_id"] for each in new],
            payment_method_id=card,
        ),
    ]


def chatter(turns, start=0):
    """Talk that is full of names and numbers, and that nobody will need again."""
    places = ["Oslo", "Quito", "Hanoi", "Perth", "Cairo", "Turin", "Lagos"]
    return [
        message
        for turn in range(start, start + turns)
        for message in (
            user(f"What is the weather like in {places[turn % 7]} on day {turn} of the year?"),
            assistant(f"It is usually mild there, about {turn % 30} degrees, with a light wind."),
        )
    ]


async def summary_of(store, messages, max_tokens=300, **options):
    """The summary that stands for exactly these messages."""
    session = await store.new_session()
    await session.append(*messages)
    return KeyFacts().compress(await session.history(), max_tokens=max_tokens, **options)


def line_with(value, summary):
    return next((line for line in summary.splitlines() if value in line), "")
