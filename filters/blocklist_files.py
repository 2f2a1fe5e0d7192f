"""Reads the lines of a domain blocklist: plain names, hosts files, and the domain rules of ad blockers."""

import re

from webtext.filters.hosts import host_of

_DOMAIN = re.compile(r"[a-z0-9_-]{1,63}(?:\.[a-z0-9_-]{1,63}){0,15}|\[[0-9a-f:.]+\]")
_COMMENT = re.compile(r"(?:^|\s)(?:[#!;]|//\s|\[adblock)|(?<=\w)#(?![#@?$])")
_HOSTS_ADDRESS = re.compile(r"\d+(?:\.\d+){3}|0|[0-9a-f]*:[0-9a-f:]+(?:%\w+)?")
_ENTRY = re.compile(r"""["']?(?:\|\||https?://)?(?:\*?\.)?([^/\s^|"',;]+)[/^]?["']?""")
_OWN_NAMES = re.compile(r"local(?:host(?:\.localdomain)?)?|broadcasthost|ip6-\w+|0\.0\.0\.0")  # every hosts file's


def parse_line(line: str) -> list[str]:
    """Return the domains that a line lists. Raise ValueError if it holds anything else, such as a path."""
    line = line.strip().lower()
    if _DOMAIN.fullmatch(line):
        return [line]
    entries = _COMMENT.split(line, maxsplit=1)[0].rstrip(",; \t").split()
    if len(entries) > 1 and _HOSTS_ADDRESS.fullmatch(entries[0]):
        return [_domain(entry) for entry in entries[1:] if not _OWN_NAMES.fullmatch(entry)]
    if len(entries) > 1:
        raise ValueError(line)
    return [_domain(entry) for entry in entries]


def _domain(entry: str) -> str:
    if _DOMAIN.fullmatch(entry):
        return entry
    match = _ENTRY.fullmatch(entry)
    if not match or not _DOMAIN.fullmatch(domain := host_of(match[1])) or re.search("[#?@]", entry):
        raise ValueError(entry)
    return domain
