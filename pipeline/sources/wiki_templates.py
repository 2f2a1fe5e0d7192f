"""The text of templates that stand inside sentences. A dump cannot run templates, and all others yield nothing."""

import calendar
import re
from collections.abc import Callable

Arguments = dict[str, str]  # unnamed ones are "1", "2"...

_NAMES = {
    # The text is the first argument.
    "{1}": """nowrap, nobr, nobreak, small, smaller, big, larger, em, strong, var, mvar, math, code, mono, kbd, samp,
        sc, smallcaps, small caps, abbr, tooltip, vanchor, visible anchor, ipa, ipalink, ipa link, ipaslink, nq,
        nastaliq, unicode, polytonic, iast, noitalic, not a typo, typo, proper name, sic, sub, flag, flagcountry, flagu,
        railgauge, track gauge, nts, fmt, center, linktext, citation needed span, 仮リンク, link-en, le, нп5,
        iw, siglo, formatnum, keypress, key press, harvtxt, u, strikethrough, plainlist, flatlist""",
    "{2}": "lang, langx, rtl-lang, langue, script, color, colour, resize, wikt-lang",
    "<sup>{1}</sup>": "sup",
    "⟨{1}⟩": "angbr, angle bracket, vr, grapheme",
    "c. {1}": "circa, c.",
    "fl. {1}": "floruit, fl., fl",
    "r. {1}–{2}": "reign, r.",
    "√{1}": "sqrt, radic",
    "US${1}": "us$, usd",
    "£{1}": "gbp",
    "€{1}": "euro, eur",
    "¥{1}": "jpy",
    "₹{1}": "inr",
    "{1} {2}": "sortname",
    "{1} {2}:{3}": "bibleref",
    "{1} (O.S. {3}) {2}": "oldstyledate",
    "ISBN {1}": "isbn",
    "OCLC {1}": "oclc",
    "US patent {1}": "us patent",
    "{1}e siècle": "s, s-",
    "'{1}'": "gloss",
    "&#39;": "', `",
    "&#39;s": "'s",
    "&#124;": "!, pipe",
    "&#61;": "=",
    "–": "ndash, en dash, endash",
    "—": "mdash, mdashb, em dash, emdash",
    " – ": "snd, snds, spnd, spaced ndash, spaced en dash, dash",
    " · ": "·, dot, middot, •, bull",
    " ": "nbsp, sp, space, spaces, thinsp",
    "<br>": "br, break",
    "\n\n": "pb, paragraph break",
    "π": "pi",
    "°": "deg",
    "×": "times",
    "⇌": "eqm",
    "1er": "1er",
}
_PATTERNS = {name.strip(): pattern for pattern, names in _NAMES.items() for name in names.split(",")}
_PLACE = re.compile(r"\{(\d)}")
_FOREIGN_WORDS = re.compile(r"lang-[\w-]+|script/\w+|[a-z]{2}S")  # German Wikipedia has {{enS|word}}
_ORDINAL = re.compile(r"\d+(?:e|er|re)|[IVX]+e")
_SHIPS = frozenset({"uss", "hms", "hmas", "hmcs", "sms", "rms", "ss", "mv"})
_MUSIC = {"flat": "♭", "b": "♭", "sharp": "♯", "#": "♯", "natural": "♮"}

_RANGES = {"-": "–", "–": "–", "x": " × ", "×": " × ", "+/-": " ± ", "±": " ± ", ",": ", "} | {
    word + short: f" {word} " for word in ("to", "and", "or", "by") for short in ("", "(-)")
}
_UNIT_NAMES = """C=°C, F=°F, C-change=°C, F-change=°F, kmh=km/h, kn=knots, acre=acres, sqmi=sq mi, mi2=sq mi,
    sqft=sq ft, sqkm=km², cuft=cu ft, cumi=cu mi, LT=long tons, ST=short tons, USgal=US gallons,
    impgal=imperial gallons, PD/km2=per km², PD/sqkm=per km², PD/sqmi=per sq mi, oilbbl=barrels,
    oilbbl/d=barrels per day, Moilbbl=million barrels, Goilbbl=billion barrels, Tcuft=trillion cu ft"""
_UNITS = dict(pair.strip().split("=") for pair in _UNIT_NAMES.split(","))
_MULTIPLES = {"e3": "thousand ", "e6": "million ", "e9": "billion ", "e12": "trillion "}
_NUMBER = re.compile(r"[-−+]?[\d.,]*\d[\d+/e]*")


def expand(content: str, title: str) -> str:
    """Return the wikitext that stands for `{{content}}`, whose inner templates and links are resolved already."""
    called, _, rest = content.partition("|")
    called, colon, first = called.strip().replace("_", " ").partition(":")
    name = called.lower()
    if name in _RULES:
        return _RULES[name](_arguments(rest))
    if name in _PATTERNS or _FOREIGN_WORDS.fullmatch(called[:1].lower() + called[1:]):
        arguments = _arguments(first if colon else rest)
        return _PLACE.sub(lambda place: arguments.get(place[1], ""), _PATTERNS.get(name, "{1}"))
    if name in _SHIPS:
        return f"{name.upper()} {_arguments(rest).get('1', '')}"
    if _ORDINAL.fullmatch(called):
        return f"{called} {_arguments(rest).get('1', '')}".strip()
    return title if called == "PAGENAME" else ""


def _arguments(text: str) -> Arguments:
    arguments, number = {}, 0
    for argument in text.split("|") if text else ():
        name, equals, value = argument.partition("=")
        if not equals or "<" in name:
            name, value = str(number := number + 1), argument
        arguments[name.strip()] = value.strip()
    return arguments


def _unnamed(arguments: Arguments) -> list[str]:
    return [value for name, value in arguments.items() if name.isdecimal() and value]


def _convert(arguments: Arguments) -> str:
    """Give the quantity in its own unit: `5|to|8|km|mi` is "5 to 8 km", and `6|ft|2|in|m` is "6 ft 2 in"."""
    values = _unnamed(arguments)
    text, *values = values or [""]
    while len(values) > 2 and values[0] in _RANGES:
        text, values = text + _RANGES[values[0]] + values[1], values[2:]
    if len(values) > 2 and values[0] in ("ft", "st", "lb", "mi") and _NUMBER.fullmatch(values[1]):
        text, values = f"{text} {values[0]} {values[1]}", values[2:]
    unit = values[0] if values else ""
    multiple = next((prefix for prefix in _MULTIPLES if unit.startswith(prefix)), "")
    unit = unit.removeprefix(multiple)
    unit = _UNITS.get(unit) or unit.replace("2", "²").replace("3", "³")
    return f"{text} {_MULTIPLES.get(multiple, '')}{unit}".rstrip()


def _date(arguments: Arguments) -> str:
    parts = _unnamed(arguments)[:3]
    if len(parts) > 1 and parts[0].isdecimal() and len(parts[0]) > 2:  # year, month, day
        if parts[1].isdecimal() and len(parts[1]) < 3 and 1 <= int(parts[1]) <= 12:
            parts[1] = calendar.month_name[int(parts[1])]
        parts = [part.lstrip("0") for part in reversed(parts)]
    return " ".join(parts)


def _as_of(arguments: Arguments) -> str:
    opening = "" if arguments.get("bare") else "Since " if arguments.get("since") else "As of "
    return arguments.get("alt") or (opening.lower() if arguments.get("lc") else opening) + _date(arguments)


def _value(arguments: Arguments) -> str:
    power = f"×10<sup>{arguments['e']}</sup>" if "e" in arguments else ""
    error = arguments.get("2", "")
    number = arguments.get("1", "") + ("±" + error if error[:1].isdigit() else "") + power
    return f"{number} {arguments.get('u') or arguments.get('ul', '')}".rstrip()


def _fraction(arguments: Arguments) -> str:
    *whole, above, below = ["1", *values] if len(values := _unnamed(arguments) or [""]) == 1 else values
    return " ".join([*whole, f"{above}/{below}"])


def _japanese(arguments: Arguments) -> str:
    first, *others = _unnamed(arguments) or [""]
    return f"{first} ({', '.join(others)})" if others else first


def _chinese(arguments: Arguments) -> str:
    return ", ".join(dict.fromkeys(filter(None, map(arguments.get, ("1", "c", "s", "t", "p")))))


def _foreign_link(arguments: Arguments) -> str:
    """Until 2016 the language came before the title."""
    first = arguments.get("1", "")
    return arguments.get("lt") or (arguments.get("2", "") if len(first) == 2 and first.islower() else first)


def _quotation(arguments: Arguments) -> str:
    return f"\n\n{arguments.get('text') or arguments.get('quote') or arguments.get('1', '')}\n\n"


def _citation(arguments: Arguments) -> str:
    """French Wikipedia's inline quotation. The English template of this name has only named arguments."""
    return f"« {arguments['1']} »" if arguments.get("1") and len(arguments) == 1 else ""


def _coordinates(arguments: Arguments) -> str:
    if arguments.get("display") in ("title", "t"):
        return ""
    values = [value for value in _unnamed(arguments) if ":" not in value]
    if len(values) == 2:
        return ", ".join(values)
    marks = ("°", "′", "″")[: len(values) // 2 - 1]
    return "".join(map(str.__add__, values, (*marks, " ", *marks, "")))


_RULES: dict[str, Callable[[Arguments], str]] = {
    name: rule
    for names, rule in {
        "convert,cvt": _convert,
        "date,date-,dts,start date,end date,birth date,death date,birth date and age,death date and age": _date,
        "date de naissance,date de décès": _date,
        "as of": _as_of,
        "val": _value,
        "frac,sfrac,fraction": _fraction,
        "nihongo,nihongo2,nihongo3": _japanese,
        "zh,lang-zh": _chinese,
        "ill,interlanguage link,interlanguage link multi": _foreign_link,
        "quote,blockquote,bquote,cquote,quotation,citation bloc,zitat,cita,цитата": _quotation,
        "citation": _citation,
        "coord": _coordinates,
        "transl,transliteration,tlit": lambda arguments: "".join(_unnamed(arguments)[-1:]),
        "chem,chem2": lambda arguments: "".join(_unnamed(arguments)),
        "unité,nombre,nb,num,число": lambda arguments: " ".join(_unnamed(arguments)),
        "hlist,ubl,unbulleted list": lambda arguments: ", ".join(_unnamed(arguments)),
        "ordered list,bulleted list": lambda arguments: "".join(f"\n* {item}" for item in _unnamed(arguments)) + "\n",
        "ship": lambda arguments: " ".join(_unnamed(arguments)[:2]),
        "lien": lambda arguments: next(filter(None, map(arguments.get, ("texte", "fr", "1", "trad"))), ""),
        "e": lambda arguments: f"×10<sup>{arguments['1']}</sup>" if "1" in arguments else "e",
        "music": lambda arguments: _MUSIC.get(arguments.get("1", ""), ""),
    }.items()
    for name in names.split(",")
}
