"""Plain text, Unicode and LaTeX are cut into the same tokens, so that one grammar reads them all."""

import re
import unicodedata
from collections.abc import Collection, Iterator
from functools import cache

from linstat.core.errors import FormulaError
from linstat.design.language.tokens import TRUTHS, Token, pointing
from linstat.design.notation.vocabulary import FUNCTIONS, GREEK

LONGEST = 20_000
"""Characters in one expression."""

_SYMBOLS = {
    spelling: standard
    for standard, others in {
        "-": "− – —",
        "*": r"· ⋅ × ∗ \cdot \times \ast",
        "/": r"÷ ∕ ⁄ \div",
        "^": "** .^",
        "'": r"′ ’ ᵀ ⊤",
        ".*": r"⊙ ∘ \odot \circ",
        "⊗": r"\otimes",
        "=": r"== := ≡ ≔ \equiv \coloneqq \triangleq",
        "<": r"≺ \lt \prec",
        ">": r"≻ \gt \succ",
        "<=": r"≤ \le \leq \leqslant \preceq",
        ">=": r"≥ \ge \geq \geqslant \succeq",
        "!=": r"≠ \ne \neq",
        "∝": r"\propto",
        "in": r"∈ %in% \in",
        "{": r"\{ \lbrace",
        "}": r"\} \rbrace",
        "[": r"\lbrack",
        "]": r"\rbrack",
        "|": r"\vert \lvert \rvert \mid",
        "‖": r"|| \| \Vert \lVert \rVert",
        "∑": r"\sum",
        "∏": r"\prod",
        "∂": r"\partial",
        "∇": r"\nabla",
        "√": r"\sqrt",
        "∞": r"\infty",
        "frac": r"\frac \dfrac \tfrac \cfrac",
        "binom": r"\binom \dbinom \tbinom",
        "choose": r"\choose",
        "over": r"\over",
        "hat": r"\hat \widehat",
        "bar": r"\bar \overline",
        "tilde": r"\tilde \widetilde",
        "...": r"… \dots \ldots \cdots",
    }.items()
    for spelling in others.split()
}
_ACCENTS = {"\u0302": "hat", "\u0304": "bar", "\u0305": "bar", "\u0303": "tilde"}
_LETTERS = GREEK | {"µ": "mu", "ϵ": "epsilon", "ϕ": "phi", "ℓ": "l"}
_COMMANDS = {name: name for name in GREEK.values()} | {"ell": "l"}
_COMMANDS |= {f"var{name}": name for name in ("epsilon", "phi", "theta", "sigma", "rho")}
_WORDS = FUNCTIONS | {*GREEK.values(), "const", "constant", "integer", "Var"}
_MODULES = re.compile(r"^(?:(?:np|numpy|math|scipy|special|linalg|sp|sympy)\.)+(?!var$)")
_RAISED, _LOWERED = "⁰¹²³⁴⁵⁶⁷⁸⁹⁻ⁿ", "₀-₉ᵢⱼₖₙ"
_LETTER = rf"(?![{''.join(_LETTERS)}{_RAISED}{_LOWERED}ᵀ])(?:[^\W\d_]|[\u0900-\u0eff])"
_FONT = r"\\(?:math(?:bf|rm|sf|it|cal|scr|bb)|boldsymbol|bm|pmb|vec|operatorname\*?|text(?:rm|bf|it)?)"
_FONT += "(?![a-zA-Z])"
_TURNED = rf"(?:T|\\top|\\intercal|\\prime|\\T|{_FONT}\s*(?:T|\{{\s*T\s*\}})|\\(?:rm|sf) T)"
_TOKEN = re.compile(
    rf"""(?P<blank>\s+|\$|\\[,;:! ()\[\]]|\\(?:left|right|middle|[bB]igg?[lrm]?|q?quad|displaystyle|limits
        |nolimits|nonumber)(?![a-zA-Z])\.?)
    |(?P<turned>\^\s*(?:{_TURNED}|\{{\s*(?:\\!)?\s*{_TURNED}\s*\}})|\.T\b)
    |(?P<inverse_turned>\^\{{\s*-\s*{_TURNED}\s*\}})
    |(?P<star>\^(?:\*|\\ast|\\star|\{{\s*(?:\*|\\ast|\\star)\s*\}}))
    |(?P<row>\^\{{\((?P<row_index>[a-z])\)\}})
    |(?P<indicator>\\math(?:bb|bbm|ds|bf)\s*\{{?[1I]\}}?_?(?=\s*(?:\\left)?(?:[(\[{{]|\\\{{)
        (?:_\{{\(?\w\)?\}}|[^)\]}}])*(?:[<>]|\\[lg]e))
        |[1𝟙](?=\{{[^}}]*[<>≤≥]))
    |(?P<ones>\\(?:mathbf|boldsymbol|bm)\s*(?:1|\{{1\}}))
    |{_FONT}\s*\{{\s*(?:(?P<upright>[a-zA-Z]+)\.?|(?P<styled>\\[a-zA-Z]+))\s*\}}
    |(?P<font>{_FONT})
    |(?P<number>(?:[0-9]+(?:\.(?!\.)[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)
    |(?P<raised>[{_RAISED}]+)
    |(?P<lowered>[{_LOWERED}]+)
    |`(?P<quoted>(?:[^`]|``)++)`
    |(?P<greek>[{"".join(_LETTERS)}])(?P<greek_tail>[0-9]*)
    |(?P<word>{_LETTER}(?:{_LETTER}|[0-9]|_(?={_LETTER}|[0-9])|\.(?!T\b)(?={_LETTER}|[0-9]))*)
    |(?P<symbol>\\[a-zA-Z]+|\\.|%\*%|%in%|\*\*|\|\||\.\.\.|\.[*/^+]|[<>=!:]=|\S)""",
    re.VERBOSE,
)
_PUNCTUATION = {*"+-*/^'<>=!&|,;:()[]{}_@", "%*%", "./", ".+", *_SYMBOLS.values(), *_ACCENTS}


def is_latex(text: str) -> bool:
    return bool(re.search(r"[\\$]|[_^]\{", text))


def tokens_of(text: str, known: Collection[str], latex: bool) -> list[Token]:
    r"""The tokens, and then one that marks the end. In LaTeX, and between known names, letters are factors.

    >>> [token.value for token in tokens_of(r"2\pi xy^\top", (), latex=True)]
    ['2', 'pi', 'x', 'y', "'", '']
    """
    if len(text) > LONGEST:
        raise FormulaError(f"An expression has {len(text):,} characters, and the limit is {LONGEST:,}.")
    found: list[Token] = []
    start = 0
    while match := _name_ahead(text, start, known) or _TOKEN.match(text, start):
        stop = match.end()
        if match.re is not _TOKEN:
            found.append(Token("word", match[0], start, stop))
        elif match["turned"] == "^T" and ("T" in known or _name_ahead(text, start + 1, known)):
            found.append(Token("symbol", "^", start, stop := start + 1))
        elif match["word"]:
            pieces = list(
                _words(match[0], start, known, latex, is_turned=bool(re.match(r"['′’ᵀ]|\^T", text[stop:])))
            )
            found += pieces
            stop = pieces[-1].stop
        else:
            found += [Token(kind, value, start, stop) for kind, value in _meanings(match, text)]
        start = stop
    end = len(text.rstrip())
    return [*found, Token("end", "", end, end + 1)]


def _name_ahead(text: str, start: int, known: Collection[str]) -> re.Match[str] | None:
    """A known name that is taken whole, whatever its alphabet."""
    match = _whole_word().match(text, start)
    return match if match and len(match[0]) > 1 and match[0] in known else None


@cache
def _whole_word() -> re.Pattern[str]:
    return re.compile(r"[^\W\d_][\w.]*")


def _meanings(match: re.Match[str], text: str) -> list[tuple[str, str]]:
    kind, spelt = match.lastgroup, unicodedata.normalize("NFKC", match[0])
    if match["greek"]:
        return [("word", _LETTERS[match["greek"]] + match["greek_tail"])]
    match kind:
        case "blank" | "font":
            return []
        case "turned":
            return [("symbol", "'")]
        case "inverse_turned":
            return [("symbol", "'"), ("symbol", "^"), ("symbol", "-"), ("number", "1")]
        case "star":
            return [("accent", "hat")]
        case "row":
            return [("symbol", "_"), ("word", match["row_index"])]
        case "indicator" | "ones":
            return [("word", kind)]
        case "upright":
            return [("word", match[kind])]
        case "number":
            return [("number", match[0])]
        case "quoted":
            return [("quoted", match[kind].replace("``", "`"))]
        case "raised":
            power = spelt.lstrip("−")
            sign = [("symbol", "-")] if power != spelt else []
            raised = ("number" if power.isdigit() else "word", power)
            return [("symbol", "^"), ("symbol", "{"), *sign, raised, ("symbol", "}")]
        case "lowered":
            return [("symbol", "_"), ("word", spelt)]
    value = match["styled"] or match[0]
    if (symbol := _SYMBOLS.get(value, value)) in _PUNCTUATION:
        return [("accent", _ACCENTS[symbol])] if symbol in _ACCENTS else [("symbol", symbol)]
    if value[0] == "\\" and (value[1:] in _COMMANDS or value[1:] in FUNCTIONS):
        return [("word", _COMMANDS.get(value[1:], value[1:]))]
    problem = (
        f"The command {value} is not one that can be read."
        if value[0] == "\\"
        else f"The character {value!r} has no meaning here. A name that holds it goes in backticks."
    )
    raise FormulaError(pointing(problem, text, *match.span()))


def _words(word: str, start: int, known: Collection[str], latex: bool, is_turned: bool) -> Iterator[Token]:
    """A run of letters as one name, or as several. What follows them is left for the next match."""
    plain = _MODULES.sub("", word)
    if word in TRUTHS:
        yield Token("number", str(int(TRUTHS[word])), start, start + len(word))
        return
    if word in ("in", "and"):
        yield Token("symbol", "in" if word == "in" else "&", start, start + len(word))
        return
    if plain in _WORDS or word in ("lower.tail", "log.p") or (word in known):
        yield Token("word", "l" if word == "ell" else plain, start, start + len(word))
        return
    marked = re.fullmatch(r"([^\W\d_]+?)(_?\d*?)_?(hat|bar)(_\w+)?", word)
    if marked and (len(marked[1]) == 1 or marked[1] in known or marked[1] in GREEK.values()):
        base, digits, accent, subscript = marked.groups("")
        if digits.startswith("_"):
            digits, subscript = "", digits.rstrip("_") + subscript
        yield Token("word", f"{base}{digits}_{accent}{subscript}", start, start + len(word))
        return
    letters = re.split(r"[_.\d]" if latex else "_", word)[0]
    pieces = _factors(letters, known, latex)
    if not latex and len(pieces if is_turned else set(pieces)) < 2:  # yy is a slip, but yy' a product
        plain = re.sub(r"^ell$", "l", unicodedata.normalize("NFC", word))
        accented = unicodedata.normalize("NFD", word)
        if len(word) == 1 and accented[1:] in _ACCENTS:  # ȳ, typed as one character
            plain = f"{accented[0]}_{_ACCENTS[accented[1:]]}"
        yield Token("word", plain, start, start + len(word))
        return
    for piece in pieces:
        yield Token("word", piece, start, start := start + len(piece))


def _factors(letters: str, known: Collection[str], latex: bool) -> list[str]:
    """Longest names first. In plain text, there are none unless they are all known."""
    pieces: list[str] = []
    while letters:
        for size in range(min(len(letters), 12), 0, -1):
            piece = letters[:size]
            if piece in known or piece in ("ln", "pi", "mu") or (size > 2 and piece in _WORDS):
                break
        else:
            if not latex:
                return []
        pieces.append(piece)
        letters = letters[size:]
    return pieces
