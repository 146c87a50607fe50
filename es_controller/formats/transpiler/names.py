"""The user's names in C. One changes only if C or another of them has it already."""

import re
import unicodedata
from collections.abc import Collection, Hashable, Iterable

_KEYWORDS = """auto break case char const continue default do double else enum extern float for goto if inline int long
register restrict return short signed sizeof static struct switch typedef union unsigned void volatile while asm typeof
bool true false alignas alignof constexpr nullptr static_assert thread_local main linux unix i386 signgam"""
# Each also with f or l after it. Compilers know the last ones without any header.
_FUNCTIONS = """acos asin atan atan2 cos sin tan acosh asinh atanh cosh sinh tanh exp exp2 exp10 expm1 frexp ilogb
ldexp log log10 log1p log2 logb modf scalb scalbn scalbln cbrt fabs hypot pow sqrt erf erfc gamma lgamma tgamma ceil
floor nearbyint rint lrint llrint round lround llround roundeven trunc fmod remainder remquo copysign nan nextafter
nexttoward fdim fmax fmin fma j0 j1 jn y0 y1 yn drem finite significand sincos isnan isinf isfinite isnormal signbit
fpclassify isless isgreater abs labs llabs index rindex exit abort free malloc calloc print puts ffs conj cabs carg
cexp clog cpow cproj fork"""
_MACROS = re.compile(
    r"NAN|INFINITY|NULL|MAXFLOAT|(M|FP|HUGE|MATH|POLICY)(_\w*)?(?<!^M)|math_errhandling|(float|double)_t|_.*"
)


class Names:
    def __init__(self, taken: Iterable[str]) -> None:
        self._taken = {
            *taken,
            *_KEYWORDS.split(),
            *(name + end for name in _FUNCTIONS.split() for end in ("", "f", "l")),
        }
        self._temporaries = set[str]()
        self._given: dict[tuple[str, Hashable], str] = {}

    def of(self, name: str, scope: Hashable = "local") -> str:
        """The same for the same name and scope, and else another."""
        if (name, scope) not in self._given:
            text = in_ascii(name).lstrip("_") or "unused"
            text = f"my_{text}" if _MACROS.fullmatch(text) or text[0].isdigit() else text
            while text in self._taken or (scope != "local" and text in self._temporaries):
                text += "_"
            self._taken.add(self._given.setdefault((name, scope), text))
        return self._given[name, scope]

    def temporary(self, name: str, own: Collection[str]) -> str:
        """For a function with these variables of the user's. Other functions may have one of that name."""
        text = in_ascii(name)
        while text in own or (text in self._taken and text != self._given.get((text, "local"))):
            text += "_"
        self._temporaries.add(text)
        return text


def in_ascii(name: str) -> str:
    """A Greek letter is spelled out."""
    plain = "".join(each for each in unicodedata.normalize("NFKD", name) if not unicodedata.combining(each))
    words = (each if each.isascii() else unicodedata.name(each, "u").split()[-1].lower() for each in plain)
    return re.sub(r"\W", "_", "".join(words))
