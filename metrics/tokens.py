"""Text in the forms that metrics compare."""

import re
import unicodedata
from functools import cache

from ..models.text import composed

_UNSPACED = "\u3040-\u30ff\u3400-\u9fff\uac00-\ud7a3"  # Kana, Chinese characters and Hangul syllables.
# A number stays whole: -5.3 is not 3.5, and 1,000 is 1000.
_IN_A_NUMBER = re.compile(r"[-.,](?=\d)(?:(?<=\d\.)|(?<=\d,)(?=\d{3}(?!\d))|(?<=-)(?<![^\s(]-))")
_KEPT = {"-": "−", ".": "⋅", ",": ""}
_ARTICLES = {"a", "an", "the"}


class _WithoutPunctuation(dict[int, str]):
    def __missing__(self, code: int) -> str:
        self[code] = " " if unicodedata.category(chr(code))[0] in "PZC" or chr(code) in "`^|~" else chr(code)
        return self[code]


_WITHOUT_PUNCTUATION = _WithoutPunctuation({ord("'"): "", ord("’"): ""})


def normal(text: str, ignore_case: bool = False) -> str:
    """Composed, with each run of white space as one space."""
    text = " ".join(composed(text).split())
    return text.casefold() if ignore_case else text


@cache
def _token(syllables: int) -> re.Pattern[str]:
    """A word, so many syllables, or a whole run of fewer. It moves on by the word, or by one syllable."""
    one, word = f"[{_UNSPACED}]", f"[^{_UNSPACED} ]+"
    return re.compile(f"(?=({one}{{{syllables}}}|{word}|(?<!{one}){one}+))(?:{one}|{word})")


def tokens(text: str, syllables: int = 1) -> list[str]:
    """Lower-case words without punctuation or English articles.

    Korean joins particles to words (환불은, 환불을), so it is cut into overlapping runs of `syllables` instead.
    """
    plain = _IN_A_NUMBER.sub(lambda mark: _KEPT[mark[0]], composed(text).casefold()).translate(_WITHOUT_PUNCTUATION)
    found = _token(syllables).findall(plain)
    # The answer to a multiple-choice question can be just "A".
    return [token for token in found if token not in _ARTICLES] or found
