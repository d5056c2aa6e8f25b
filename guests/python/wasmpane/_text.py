"""Converts values to strings that the bindings accept."""


def to_well_formed(value: object) -> str:
    """Returns `str(value)`, with each lone surrogate replaced by U+FFFD.

    The bindings trap on a lone surrogate, and on any type other than `str`.
    """
    text = str(value)
    try:
        if not text.isascii():
            text.encode()
    except UnicodeEncodeError:
        return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return text
