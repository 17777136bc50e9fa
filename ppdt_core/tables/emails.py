"""One spelling for each mailbox. A provider's rule applies only to that provider's domains.

No typo is corrected. Only googlemail.com is merged with another domain, so hotmail.com is not
outlook.com. A company's own domain gets no provider's rule, whoever hosts its mail.
"""

import re
import unicodedata
from urllib.parse import unquote

import idna

_GMAIL = ("gmail.com", "googlemail.com")
# These deliver name+tag to name. Anywhere else the two may be different people.
_WITH_TAGS = frozenset(
    [
        *_GMAIL,
        *("outlook.com", "outlook.de", "outlook.es", "outlook.fr", "outlook.it", "msn.com"),
        *("hotmail.com", "hotmail.co.uk", "hotmail.de", "hotmail.es", "hotmail.fr", "hotmail.it"),
        *("live.com", "live.co.uk", "live.de", "live.fr", "live.it", "live.nl"),
        *("icloud.com", "me.com"),
        *("proton.me", "protonmail.com", "pm.me"),
        *("fastmail.com", "fastmail.fm"),
    ]
)
# An East Asian keyboard types ASCII in full width, and pasting brings marks that have no width.
_AS_TYPED: dict[int, int | None] = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)}
_AS_TYPED |= dict.fromkeys(map(ord, "\u00ad\u200b\u200e\u200f\u202a\u202c\u2060\ufeff"))
# `email.utils.parseaddr` would take the first of two addresses, and the surname of `Doe, J <j@x>`.
_NAMED = re.compile(r"(?P<name>[^<>]*)<(?P<address>[^<>]*)>")
_ADDRESS = re.compile(r'(?P<local>[^\s@<>,;"]+|"[^"]+")\s*@\s*(?P<domain>[^\s@<>,;]+)')


def mailbox(text: str) -> str:
    """It is empty unless the text is one address, so that two people's `none` never match."""
    if not text.isascii():
        text = unicodedata.normalize("NFC", text.translate(_AS_TYPED))
    text = text.strip().rstrip(",; ")
    if named := _NAMED.fullmatch(text):
        address, name = _bare(named["address"].strip()), named["name"].strip(" \"'")
        # Mail programs repeat the address as the name. Any other address there is a second one.
        return address if "@" not in name or _bare(name) == address else ""
    return _bare(text)


def _bare(text: str) -> str:
    if text[:7].lower() == "mailto:":
        text = unquote(text[7:].partition("?")[0]).strip()
    if not (found := _ADDRESS.fullmatch(text)):
        return ""
    # Not casefold, which would make one person of weiß and weiss.
    local, domain = unicodedata.normalize("NFC", found["local"].lower()), _domain(found["domain"])
    if not domain:
        return ""
    if domain in _WITH_TAGS and not local.startswith('"'):
        local = local.partition("+")[0] or local
        if domain in _GMAIL:
            local, domain = local.replace(".", "") or local, _GMAIL[0]
    return f"{local}@{domain}"


def _domain(text: str) -> str:
    """Python's own codec has the older IDNA, under which straße.de would be strasse.de."""
    try:
        in_ascii = text if text.isascii() else idna.encode(text, uts46=True).decode()
    except UnicodeError:
        return ""
    return in_ascii.lower().rstrip(".")
