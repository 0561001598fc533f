"""Talk in Chinese about visiting invented places, with prices, times and telephone numbers."""

from random import Random

from devkit.build import assistant, user

NAMES = ("青禾", "望川", "栖霞湾", "白鹭洲", "云杉岭", "石桥里", "听雨", "南栀", "松溪", "晚枫")
SIGHTS = {
    "陶瓷博物馆": "里面收藏了不少民间窑口的瓷器，周末还可以自己动手拉坯",
    "湿地公园": "秋天有成群的候鸟在那里歇脚，沿着木栈道走一圈很舒服",
    "古镇": "老街两边还住着本地人，早上能看到他们在河边洗菜、喝茶",
    "植物园": "温室里种着许多热带花草，下雨天去也不耽误参观",
    "天文馆": "球幕电影做得很用心，小朋友看完一般都不想走",
    "茶园": "清明前后可以跟着师傅学采茶和炒茶，山顶的风景也好",
}
OPENINGS = (
    "下个月我想带爸妈出去走走，你觉得{place}怎么样？",
    "同事一直向我推荐{place}，那里到底有什么好玩的？",
    "我周六正好有空，{place}值得专门跑一趟吗？",
)
EXCHANGES = (
    ("进去要花多少钱？老人有没有优惠？", "{place}的成人票是{price}元，老人凭身份证可以打对折。"),
    ("他们几点开门？我怕去早了白等。", "{place}每天{opens}开门，{closes}关门，最好赶在上午去。"),
    ("我想先打个电话问问能不能带狗。", "可以打{place}的服务台，号码是{phone}，白天都有人接。"),
    (
        "不开车的话，过去方便吗？",
        "挺方便的，在火车站坐{bus}路公交车，下车再走几分钟就到{place}了。",
    ),
    (
        "这个地方是新建的吗？以前没听人提过。",
        "不算新，{place}在{year}年就对外开放了，前两年刚翻修过。",
    ),
    ("中午在附近吃点什么好呢？", "门口有一家面馆，汤是现熬的，不过饭点人多，可能要排一会儿队。"),
    ("我妈膝盖不太好，里面台阶多不多？", "大部分路都很平，入口处还能免费借轮椅，不用太担心。"),
    ("要是赶上下雨怎么办？", "小雨影响不大，带把伞就行。雨太大的话，没用过的票可以改天再用。"),
)


def conversation(seed):
    random, messages = Random(f"chinese {seed}"), []
    for sight in random.sample(list(SIGHTS), 2):
        facts = {
            "place": random.choice(NAMES) + sight,
            "price": random.randrange(100, 260, 2),
            "opens": f"{random.randrange(7, 10)}:{random.choice(['00', '15', '30'])}",
            "closes": f"{random.randrange(16, 21)}:{random.choice(['00', '30', '45'])}",
            "phone": f"0000-{random.randrange(10**6, 10**7)}",
            "bus": random.randrange(100, 999),
            "year": random.randrange(1978, 2016),
        }
        opening = (random.choice(OPENINGS), f"我觉得值得去，{SIGHTS[sight]}。")
        for question, answer in (opening, *random.sample(EXCHANGES, 4)):
            messages += [user(question.format(**facts)), assistant(answer.format(**facts))]
    return messages
