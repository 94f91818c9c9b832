"""Commands written to be pasted into a shell."""

import re
import shlex
import sys
from collections.abc import Iterable

_BARE = re.compile(r"[\w+=:,./-]+")
_ACTIVE_IN_DOUBLE_QUOTES = re.compile(r'["$`\\!%“”„]')
"""In one or more of sh, cmd.exe and PowerShell."""


def command_line(words: Iterable[str]) -> str:
    """The words, quoted so that each arrives as it is.

    >>> print(command_line(["linstat", "fit", "my data.csv", "y ~ x"]))
    linstat fit "my data.csv" "y ~ x"
    """
    return " ".join(map(quoted, words))


def quoted(word: str) -> str:
    """A word in quotes that every shell honours or, where there are none such, in those of this system's."""
    if _BARE.fullmatch(word):
        return word
    if word.isprintable() and not _ACTIVE_IN_DOUBLE_QUOTES.search(word):
        return f'"{word}"'
    return _for_cmd(word) if sys.platform == "win32" else _for_sh(word)


def _for_sh(word: str) -> str:
    if word.isprintable():
        return shlex.quote(word)

    def escaped(character: str) -> str:
        if character.isprintable() and character not in "\\'":
            return character
        errors = "surrogateescape" if "\udc80" <= character <= "\udcff" else "surrogatepass"
        return "".join(f"\\{byte:03o}" for byte in character.encode(errors=errors))

    return f"$'{''.join(map(escaped, word))}'"


def _for_cmd(word: str) -> str:
    # cmd.exe has no way to type a control character, so one is only shown.
    shown = "".join(c if c.isprintable() or c == "\xa0" else ascii(c)[1:-1] for c in word)
    # Backslashes are special only before a quote, and a % is plain only outside quotes, after a ^.
    shown = re.sub(r'(\\+)(?=["%]|$)', r"\1\1", shown)
    return "^%".join('"{}"'.format(part.replace('"', '""')) if part else "" for part in shown.split("%"))
