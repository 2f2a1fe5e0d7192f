"""Replaces e-mail addresses and public IP addresses with placeholders."""

import ipaddress
import re

EMAIL, IP_ADDRESS = "<EMAIL>", "<IP_ADDRESS>"

# Matches wherever `mask` could change a text, so that Arrow can pick those out of a batch.
SUSPECT = r"(?i)(?:@|＠|%40)[^ \n]*\.|[\[(]at[\])]|\d\.\d+\.\d+\.\d|[23][0-9a-f]{3}:[0-9a-f]{1,4}:"

# Letters of alphabets only, since an address in Chinese or Thai text touches its neighbours.
_LETTER = "a-zA-Z\u00c0-\u00d6\u00d8-\u00f6\u00f8-\u052f\u1e00-\u1eff"
_DOT = r"(?:\.| ?[\[(](?i:dot)[\])] ?)"
# An address is found by its middle and read outwards, a bounded way, which keeps the time linear.
_DOMAIN = re.compile(
    rf"(?:@|＠|%40|\[(?i:at)\] ?|\((?i:at)\) ?)(?P<label>[{_LETTER}0-9-]{{1,63}}+){_DOT}"
    rf"(?:[{_LETTER}0-9-]{{1,63}}+{_DOT}){{0,8}}(?P<ending>xn--[a-z0-9-]{{2,59}}|[a-zA-Z]{{2,63}}+|[а-я]{{2,63}}+)"
)
_MAILBOX_REVERSED = re.compile(rf"\.?[{_LETTER}0-9_%+-]++(?:(?:[.'’]| ?[\])](?i:tod)[\[(] ?)[{_LETTER}0-9_%+-]++)*+")
_NOT_DOMAINS = re.compile("png|jpe?g|gif|svg|webp|avif|ico|css|js|json|tgz|gz|jar|service|socket|timer")
_BEFORE_LOGIN = re.compile(r"(?:(?<!mailto)://(?:[^\s/@]*:)?|\b(?:ssh|scp|sftp)(?: -\w(?: \S+)?)* )\Z")

_ADDRESS = re.compile(
    r"\d(?<![A-Za-z0-9].)(?<!\d\..)"
    r"(?:\d{0,2}(?:\.\d{1,3}){3}|(?<=[23])[0-9a-f]{3}:[0-9a-f]{1,4}(?:::?[0-9a-f]{1,4}){0,6}(?:::)?)"
    r"(?![A-Za-z0-9]|\.\d)",
    re.ASCII | re.IGNORECASE,
)
_VERSION_LABEL = re.compile(
    r"(?i)(?:(?:version|\b(?:ver|v|build|release|rev|revision|firmware|driver|section|chapter|clause))s?\b"
    r"(?: is| number)?[ .:=(\"'>]{0,5}|§ ?|\w[=<>~!]=)\Z"
)
_NETWORK_WORD = re.compile(
    r"(?i)\b(?:ip(?:v4|s)?|addr\w*|dns|\w*host|\w*server|ping|proxy|gateway)\b[^/\n]{0,12}\Z|://\Z"
)
_VERSION_HINT = re.compile(r"(?i:version|releas|upgrad|updat|install|section).*\Z|[A-Z]\w*:? \Z|\w[-/_@]\Z|^[#* -]*\Z")
_RESOLVERS = ("8.8.8.8", "8.8.4.4", "9.9.9.9")  # often named, and never meant as versions
_CONTEXT = 128


def mask(text: str, email: str = EMAIL, ip_address: str = IP_ADDRESS) -> str:
    """Return the text with placeholders. Version numbers, private addresses and look-alikes in code stay."""
    return _ADDRESS.sub(lambda match: ip_address if _is_public(match) else match[0], _mask_emails(text, email))


def _mask_emails(text: str, placeholder: str) -> str:
    pieces, done = [], 0
    for domain in _DOMAIN.finditer(text):
        before = text[max(done, domain.start() - _CONTEXT) : domain.start()]
        gap = int(domain[0][0] in "[(" and before.endswith(" "))
        if mailbox := _MAILBOX_REVERSED.match(before[::-1], gap):
            start = domain.start() - mailbox.end()
            if not _is_code(before[: -mailbox.end()], text[start : domain.start()], domain):
                pieces += [text[done:start], placeholder]
                done = domain.end()
    return "".join([*pieces, text[done:]])


def _is_code(before: str, mailbox: str, domain: re.Match[str]) -> bool:
    """Tell `logo@2x.png`, `git@host.org:repo`, `pkg@1.0.0-rc.one` and the product `x@w.sum()` from mail."""
    after = domain.string[domain.end() : domain.end() + 2]
    is_attribute = len(mailbox + domain["label"]) <= 3 or domain["label"] == "self" or after.startswith(("(", "[", "_"))
    return bool(
        _NOT_DOMAINS.fullmatch(domain["ending"])
        or re.match(r"@\d+\.\d+\.", domain[0])
        or (is_attribute and len(domain["ending"]) > 3)
        or after in ("()", ":/", ":~")
        or (mailbox == "git" and after.startswith(":"))
        or _BEFORE_LOGIN.search(before)
    )


def _is_public(match: re.Match[str]) -> bool:
    try:
        address = ipaddress.ip_address(match[0])
    except ValueError:
        return False
    if not address.is_global or address.is_multicast:
        return False
    if address.version == 6:
        return True
    before = match.string[max(0, match.start() - _CONTEXT // 2) : match.start()].rpartition("\n")[2]
    if _VERSION_LABEL.search(before):
        return False
    # Versions and section numbers start small, as about one public address in a thousand does.
    numbers = address.packed
    if (max(numbers[:3]) > 20 and any(numbers[1:3])) or _NETWORK_WORD.search(before):
        return True
    return match[0] in _RESOLVERS or (0 not in numbers and not _VERSION_HINT.search(before))
