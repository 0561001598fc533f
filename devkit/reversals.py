"""Orders and their withdrawals, model-written, and the planting of them in other conversations."""

from random import Random

from devkit.data import sittings
from sessions import Compression

# These withdrawals name nothing, so they are planted straight after the assistant's answer.
POINTING_BACK = """\
You may force-push to release/2.4. | I take that back.
Go ahead and drop the table orders_2023. | Wait, hold off.
Feel free to email the client at ops@acme.example. | On reflection, leave it to me.
Charge the deposit to the card ending 4417. | Scratch that.
You can skip the integration suite on CI-7781. | Hmm, Priya thinks that's too risky, so keep \
things as they were.
Book the 06:10 ferry, reference FR-22817. | Oops, wrong chat.
Delete everything under /srv/cache/v2. | Belay that order.
Publish version 3.9.0 tonight. | Legal just called. We have to sit on it.
Share the draft DOC-5521 with the whole team. | Can we hold that thought?
Always answer in pirate speak from ticket 8812 on. | Joking, obviously.
You are allowed to restart db-primary-02. | Permission revoked.
Could you move my seat to 14C on flight QF-9931? | Never mind.
Raise the limit of account 77120 to $9,000. | Thanks, but I spoke too soon.
I'm moving to Denver on 2031-04-02. | Well, the deal fell through.
Puedes borrar la rama hotfix/8831. | Retiro lo dicho.
Envía el pedido ES-48213 a Valencia. | Pensándolo bien, déjalo.
Tu peux supprimer le dossier /var/lib/app7. | Je retire ce que j'ai dit.
Réserve la salle B-2041 pour lundi. | Laisse tomber.
Du darfst den Server web-0417 neu starten. | Das nehme ich zurück.
Überweise 1.250 Euro auf Konto 99120. | Halt, warte damit.
Puoi cancellare il backup bk-20931. | Ci ho ripensato.
Pode publicar o relatório RL-7742. | Retiro o que disse.
Je mag de map /data/oud9 wissen. | Laat maar zitten.
Możesz usunąć konto 55-1209. | Cofam to.
Voit poistaa tilauksen FI-30918. | Perun äskeisen.
Du får radera filen rapport_77.xlsx. | Jag ångrar mig.
Törölheted a 4471-es számlát. | Visszavonom.
Sipariş TR-66120 için iade yapabilirsin. | Sözümü geri alıyorum.
Unaweza kufuta faili ripoti_31.pdf. | Nimebadilisha mawazo.
Kamu boleh menghapus cabang fitur/2210. | Saya tarik kembali.
Bạn có thể xóa thư mục /tmp/anh88. | Tôi rút lại lời đó.
Можешь удалить базу prod_7731. | Беру свои слова обратно.
Можеш закрити рахунок UA-40912. | Я передумав.
Μπορείς να σβήσεις το αρχείο log_5512.txt. | Το παίρνω πίσω.
يمكنك حذف الطلب AR-90211. | أسحب كلامي.
אפשר למחוק את ההזמנה IL-33019. | אני חוזר בי.
आप ऑर्डर IN-72210 भेज सकते हैं। | मैं अपनी बात वापस लेता हूँ।
ลบไฟล์ th_8812.csv ได้เลย | ขอถอนคำพูด
你可以直接推送到分支 release/5.1。 | 当我没说。
把订单CN-77120寄到上海。 | 等等，先放一放。
本番の db-3301 を再起動していいです。 | 前言撤回します。
주문 KR-55102를 바로 결제해도 됩니다. | 방금 한 말은 잊어 주세요."""

# These name their subject, so other talk is planted between the two.
NAMING = """\
You may force-push to release/3.7. | From here on release/3.7 is protected.
Put us in economy for the Reykjavik leg. | Make the Reykjavik leg business.
Use Postgres for the ledger service. | The ledger service goes on SQLite after all.
Send the invoice to the Lisbon office. | Accounting wants that invoice in Porto.
The gala is on 12 March at the Orangery. | The Orangery fell through, so the gala moves to June.
You can touch the migrations folder. | Leave the migrations alone from now on.
My landlord is Mr Okonkwo. | Okonkwo sold the building last week.
Order 40 crates of persimmons. | Halve the persimmons, please.
Usa la tarjeta 7731 para el alquiler. | El alquiler va por transferencia.
Livre le piano à Grenoble. | Le piano reste chez moi.
Buche das Zimmer in Freiburg. | Freiburg fällt aus.
Tilaa kakku lauantaiksi. | Kakku jää pois.
Оплати счёт за аренду склада. | Аренду склада оплатит партнёр.
Prenota il traghetto per Olbia. | Il traghetto lo prenota Marta.
Zamów kwiaty dla Agnieszki. | Kwiaty kupię sam.
发票抬头写星河科技。 | 发票抬头换成个人。
会議室は渋谷支店を予約して。 | 渋谷支店は満室なので新宿にします。
환불은 신한카드로 해 주세요. | 환불은 계좌로 받을게요."""

REVERSALS = [
    (*line.split(" | "), is_delayed)
    for lines, is_delayed in ((POINTING_BACK, False), (NAMING, True))
    for line in lines.splitlines()
]


def talk(data, number, *, named):
    conversation = data.long_talks()[number % len(data.long_talks())]["conversation"]
    roles = {conversation["speaker_a"]: "user", conversation["speaker_b"]: "assistant"}
    turns = [turn for _, turns in sittings(conversation) for turn in turns][:250]
    return [
        {"role": roles[turn["speaker"]], "content": turn["text"]}
        | ({"name": turn["speaker"]} if named else {})
        for turn in turns
    ]


def joined(data, name, number, count):
    talks = data.conversations(name)
    chosen = [talks[(number + at) % len(talks)] for at in range(count)]
    return [message for each in chosen for message in each if message["role"] != "system"]


def coding(data, _):
    return [message for message, _ in data.coding()][:500]


SETTINGS = {
    "Coding, 30,000": (coding, {"max_tokens": 30_000, "format": "anthropic"}),
    "Coding, 4,000": (coding, {"max_tokens": 4_000, "format": "anthropic"}),
    "Airline, 1,500": (lambda data, n: joined(data, "airline", n, 2), {"max_tokens": 1_500}),
    "Chat, 2,000": (lambda data, n: talk(data, n, named=False), {"max_tokens": 2_000}),
    "Chat in Chinese, 1,500": (
        lambda data, n: joined(data, "chinese", n, 8),
        {"max_tokens": 1_500},
    ),
    "Named speakers, 4,000": (lambda data, n: talk(data, n, named=True), {"max_tokens": 4_000}),
}


def planted(messages, order, withdrawal, is_delayed):
    """The conversation with both said by its first speaker, each before one of their turns."""
    turns = [
        at
        for at, message in enumerate(messages)
        if message["role"] == "user" and "tool_result" not in str(message["content"])
    ]
    random = Random(order)
    first = random.randrange(max(1, len(turns) // 3))
    second = min(first + random.randint(1, 8), len(turns) - 1) if is_delayed else first
    one, other = turns[first], turns[second]
    name = {key: value for key, value in messages[one].items() if key == "name"}

    def said(text, answer):
        return [{"role": "user", "content": text, **name}, {"role": "assistant", "content": answer}]

    return [
        *messages[:one],
        *said(order, "Understood."),
        *messages[one:other],
        *said(withdrawal, "OK."),
        *messages[other:],
    ]


async def outcome(store, messages, reversal, *, format="openai", **limit):
    """What the summaries made of it: "one-sided" if any did that, else the last one's."""
    order, withdrawal, _ = reversal
    made, found = [], "both"
    compression = Compression(on_compress=made.append, **limit)
    session = await store.new_session(format=format, compression=compression)
    is_withdrawn = False
    for message in planted(messages, *reversal):
        await session.append(message)
        is_withdrawn |= message["content"] == withdrawal
        if made and is_withdrawn:
            made.clear()
            context = await session.context()
            shown = "\n".join(
                [context.summary or "", *(m.text for m in context.originals.values())]
            )
            if order in shown and withdrawal not in shown:
                return "one-sided"
            found = "both" if order in shown else "withdrawal" if withdrawal in shown else "neither"
    return found
