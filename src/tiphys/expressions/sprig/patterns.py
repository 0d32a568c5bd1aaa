"""Sprig's regular expression functions."""

from functools import partial

from tiphys.expressions import regex
from tiphys.expressions.functions import Function
from tiphys.expressions.limits import spend
from tiphys.expressions.sprig.conventions import forgiving, with_must_twins
from tiphys.expressions.values import NilList

_QUOTED = {ord(char): "\\" + char for char in r"\.+*?()|[]{}^$"}


def _quote(text: str) -> str:
    spend(len(text) // 4)
    return text.translate(_QUOTED)


def _split(pattern: str, text: str, limit: int) -> list[str]:
    parts = regex.split(pattern, text, limit)
    return parts if limit else NilList()


FUNCTIONS = {
    "regexMatch": Function("string string", forgiving(regex.is_match, lambda message: False)),
    "mustRegexMatch": Function("string string", regex.is_match),
    "regexQuoteMeta": Function("string", _quote),
    **with_must_twins(
        {
            "regexFind": Function(
                "string string", lambda pattern, text: "".join(regex.find_all(pattern, text, 1))
            ),
            "regexFindAll": Function(
                "string string int", lambda *given: regex.find_all(*given) or NilList()
            ),
            "regexReplaceAll": Function(
                "string string string", partial(regex.replace_all, expand=True)
            ),
            "regexReplaceAllLiteral": Function(
                "string string string", partial(regex.replace_all, expand=False)
            ),
            "regexSplit": Function("string string int", _split),
        }
    ),
}
