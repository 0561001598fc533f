"""What search knows about English beyond stemming. Other languages rank on statistics alone."""


def _words(text: str) -> list[str]:
    return text.split()


FUNCTION_WORDS = frozenset(
    _words("""
    a about after again all also am an and any are as at be because been before being between both
    but by can could did do does doing during each for from had has have having he her here hers
    herself him himself his how i if in into is it its itself just kind kinds likely many me might
    more most much my myself no nor not of off on once only or other our ours out over own please
    same shall she should so some such than that the their theirs them themselves then there these
    they this those through to too type types under until up us very was we were what when where
    which while who whom whose why will with would you your yours
    """)
)

# Irregular forms, which a stemmer cannot reach. Those that are also common nouns are left out.
BASE_FORMS = {
    form: base
    for base, *forms in (
        group.split("/")
        for group in _words("""
        become/became begin/began/begun break/broke/broken bring/brought build/built buy/bought
        catch/caught child/children choose/chose/chosen come/came deal/dealt dig/dug
        draw/drew/drawn drink/drank/drunk drive/drove/driven eat/ate/eaten fall/fell/fallen
        feed/fed feel/felt fight/fought find/found fly/flew/flown foot/feet forget/forgot/forgotten
        freeze/froze/frozen get/got/gotten give/gave/given go/went/gone/goes grow/grew/grown
        hang/hung hear/heard hide/hid/hidden hold/held keep/kept knife/knives know/knew/known
        lead/led learn/learnt lend/lent lose/lost make/made man/men mean/meant meet/met mouse/mice
        pay/paid person/people ride/rode/ridden run/ran say/said see/saw/seen seek/sought sell/sold
        send/sent sing/sang/sung sit/sat sleep/slept speak/spoke/spoken spend/spent stand/stood
        steal/stole/stolen swim/swam/swum take/took/taken teach/taught tell/told think/thought
        throw/threw/thrown tooth/teeth understand/understood wake/woke/woken wear/wore/worn
        wife/wives win/won woman/women write/wrote/written
        """)
    )
    for form in forms
}

MONTHS = _words(
    "january february march april may june july august september october november december"
)

TIME_WORDS = _words("""
    yesterday today tonight tomorrow ago last next recently week weekend month year
    monday tuesday wednesday thursday friday saturday sunday
""")
