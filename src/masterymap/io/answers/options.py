"""Comparison of a response with its key."""

import re

LETTERS = re.compile(r"T|[A-K](?:(?:[ ,;/&+]*| AND )[A-K]){0,9}")
"""One or more lettered options, in upper case."""
_DIGITS = re.compile(r"[1-9](?:(?: ?[,;&+] ?| | AND )[1-9])+")
_DECIMAL = re.compile(r"-?(?:[0-9]+\.?[0-9]*|\.[0-9]+)")
_WORD_LIST = re.compile(r"[^\W\d][^;,()]*(?:[;,][^;,()]+)+|[^;()]+(?:;[^;()]+)+")
_LETTERS_BY_POSITION = ("ABCDE", "FGHJK")


def normalize_option(text: str) -> str:
    """Return one spelling for one answer: `c, a` is `AC`, `3 1` is `1,3`, and `12.50` is `12.5`."""
    text = re.sub(r"^\+|^-(?=[A-Z])", "", " ".join(text.upper().split()))
    if LETTERS.fullmatch(text):
        return "".join(sorted(set(re.findall("[A-T]", text.replace(" AND ", "")))))
    if _DIGITS.fullmatch(text):
        return ",".join(sorted(re.findall("[1-9]", text)))
    if _DECIMAL.fullmatch(text):
        return f"{float(text):.12g}"
    if _WORD_LIST.fullmatch(text):
        return ";".join(sorted(part.strip() for part in re.split(";" if ";" in text else ",", text)))
    return text


def parse_key(key: str) -> set[str]:
    """Return the normalized answers that `key` accepts: `A|C` and `A or C` accept either."""
    return {normalize_option(part) for part in re.split(r"\|| or ", " ".join(key.split()))}


def is_accepted(response: str, accepted: set[str]) -> bool:
    """Return whether `response` is one of the `accepted` answers, which are the result of `parse_key`."""
    if normalize_option(response) in accepted:
        return True
    # `31` selects the options of the key `1,3`, and `2,5` is the number of the key `2.5`.
    if response.isascii() and response.isdigit():
        return len(response) > 1 and ",".join(sorted(response)) in accepted
    decimal = response.replace(",", ".")
    return bool(_DECIMAL.fullmatch(decimal)) and normalize_option(decimal) in accepted


def matches_key(response: str, key: str) -> bool:
    """Return whether `response` is the single answer `key`, in which `|` and `or` are ordinary text."""
    return is_accepted(response, {normalize_option(key)})


def convert_digits_to_letters(response: str, key: str) -> str:
    """Return `response` with options 1 to 5 written in the letters that `key` uses: A to E, or F to K."""
    letters = _LETTERS_BY_POSITION[key.upper()[0] in _LETTERS_BY_POSITION[1]]
    if not re.fullmatch(r"[1-5]([ ,;&+]*[1-5])*", response):
        return response
    return response.translate(str.maketrans("12345", letters))
