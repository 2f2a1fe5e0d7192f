# ruff: noqa: E501
import pytest
from filter_support import outcomes, reasons

from support import prose

ORDINARY = {
    "de": """Die Stadtverwaltung hat am Dienstag beschlossen, die alte Brücke über den Fluss im Frühjahr zu erneuern.
Während der Bauarbeiten müssen Autofahrer einen Umweg durch das Gewerbegebiet nehmen. Für Fußgänger wird ein Steg gebaut.
„Wir rechnen mit einer Bauzeit von acht Monaten“, sagte die Bürgermeisterin. Viele Anwohner freuen sich darüber.
Einige Händler befürchten allerdings, dass im Sommer weniger Kunden in die Innenstadt kommen werden.""",
    "zh": """市政府星期二决定，明年春天重建河上的那座老桥。施工期间，开车的人需要绕道经过工业区。
工人们还会为行人搭建一座临时的小桥。市长表示，整个工程预计需要八个月的时间。
许多居民听到这个消息都很高兴。不过，一些商店的老板担心夏天来市中心的顾客会减少。""",
    "ja": """市は火曜日、川にかかる古い橋を来年の春に建て直すことを決めました。工事の間、車は工業団地を回る必要があります。
歩行者のためには仮の橋が作られます。市長は「工事には八か月かかる見込みです」と話しています。
多くの住民はこの知らせを喜んでいます。しかし、夏に客が減ることを心配する店もあります。""",
    "th": """เทศบาลมีมติเมื่อวันอังคารให้สร้างสะพานข้ามแม่น้ำขึ้นใหม่ในต้นปีหน้า ระหว่างการก่อสร้างผู้ขับรถต้องอ้อมผ่านเขตอุตสาหกรรม
นายกเทศมนตรีกล่าวว่างานทั้งหมดจะใช้เวลาประมาณแปดเดือน ชาวบ้านจำนวนมากดีใจที่ได้ยินข่าวนี้
แต่เจ้าของร้านบางคนกังวลว่าลูกค้าจะเข้ามาในเมืองน้อยลงในช่วงฤดูร้อน""",
    "ar": """قررت البلدية يوم الثلاثاء إعادة بناء الجسر القديم فوق النهر في الربيع المقبل، وسيضطر السائقون خلال الأعمال إلى المرور عبر المنطقة الصناعية، كما سيقام ممر مؤقت للمشاة.
وقالت رئيسة البلدية إن المشروع سيستغرق نحو ثمانية أشهر، وقد رحب كثير من السكان بهذا الخبر، لكن بعض التجار يخشون أن يقل عدد الزبائن في وسط المدينة خلال فصل الصيف.""",
    "en": prose(1),
}
HEBREW = "העירייה החליטה ביום שלישי לבנות מחדש את הגשר הישן מעל הנהר באביב הבא."
TRADITIONAL = "市政府星期二決定，明年春天重建河上的那座老橋。施工期間，開車的人需要繞道經過工業區。"


@pytest.mark.parametrize("code", ORDINARY)
def test_ordinary_text_passes_the_web_filters_unchanged(code):
    rows = dict(zip(ORDINARY, outcomes(list(ORDINARY.values()), None, code), strict=True))
    kept = rows.pop(code)
    assert (kept["reason"], kept["language"], kept["text"]) == (None, code, ORDINARY[code])
    assert {row["reason"] for row in rows.values()} == {"language"}


def test_any_keeps_and_labels_every_language():
    assert [row.get("language") for row in outcomes(list(ORDINARY.values()), None, "any")] == list(ORDINARY)


def test_english_rules_spare_other_languages_without_the_language_filter():
    assert reasons(list(ORDINARY.values()), {"language": False}) == [None] * len(ORDINARY)


def test_repetition_is_caught_in_scripts_without_spaces():
    assert reasons([ORDINARY["zh"] + "欢迎访问我们的网站购买产品。" * 12], None, "zh")[0].startswith("gopher_max_top")


def test_codes_are_the_standard_ones():
    rows = outcomes([HEBREW, TRADITIONAL, "12345"], ["language"], ["HE", "zh"])
    assert [row.get("language") for row in rows] == ["he", "zh", None]
    assert rows[2]["detail"].startswith("und")


def test_characters_that_cld2_refuses():
    assert reasons([prose(1, 4) + "\0\x1b\x85\ufdd0\uffff\U0010ffff"], ["language"]) == [None]


def test_a_long_text_is_judged_by_more_than_its_opening():
    assert reasons([ORDINARY["de"] * 3 + prose(1, 200), prose(1, 16) + ORDINARY["de"] * 40], ["language"]) == [
        None,
        "language",
    ]


def test_the_shares_of_wanted_languages_add_up():
    mixed, strict = [f"{ORDINARY['de']}\n{prose(1, 4)}"], [{"language": {"min_score": 0.9}}]
    assert reasons(mixed, strict, "de") == ["language"]
    assert reasons(mixed, strict, ["de", "en"]) == [None]


def test_arabic_commas_and_quotations_are_prose():
    clauses = "ذهب الولد إلى المدرسة, ثم عاد إلى البيت،وأكل مع أهله ، ثم قرأ كتابا جديدا؛ ونام في الليل"
    texts = [
        clauses,
        f"{clauses} {{ قل هو الله أحد }}",
        f"{clauses} {{ color: red }}",
        f"{clauses} {{",
        "ذهب الولد إلى المدرسة",
    ]
    assert reasons(texts, ["c4"], "ar") == [None, None, "c4_curly_bracket", "c4_curly_bracket", "c4_min_sentences"]
