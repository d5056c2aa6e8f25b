"""Durable keys and values. Globals last only as long as an instance, which may be a single call."""

from collections.abc import Iterator

from ._host import BucketName, get_host

_SCAN_PAGE_SIZE = 500


def _encode_value(value: str | bytes | None) -> bytes | None:
    if value is None or isinstance(value, bytes):
        return value
    if isinstance(value, str):
        return value.encode()
    raise TypeError(
        f"storage holds str or bytes, not {type(value).__name__}; "
        "convert it, for example with json.dumps"
    )


class Bucket:
    """A set of keys and values. Values are bytes; a `str` is stored as UTF-8."""

    def __init__(self, name: BucketName) -> None:
        self._name: BucketName = name

    def get(self, key: str) -> bytes | None:
        """Returns the value of `key`, or None if the key is absent."""
        return get_host().get(self._name, key)

    def set(self, key: str, value: str | bytes) -> None:
        """Stores a value."""
        get_host().set(self._name, key, _encode_value(value))

    def delete(self, key: str) -> None:
        """Removes a value, if there is one."""
        get_host().set(self._name, key, None)

    def swap(self, key: str, expected: str | bytes | None, value: str | bytes | None) -> bool:
        """Stores `value` only if the current value equals `expected`.

        Returns whether it did. None means an absent key.
        """
        return get_host().swap(self._name, key, _encode_value(expected), _encode_value(value))

    def items(self, prefix: str = "") -> Iterator[tuple[str, bytes]]:
        """Yields the entries whose keys start with `prefix`, in key order."""
        after = None
        while page := get_host().scan(self._name, prefix, after, _SCAN_PAGE_SIZE):
            yield from page
            after = page[-1][0]


app_storage = Bucket("app")
"""Shared by all callers of this app."""

user_storage = Bucket("user")
"""The caller's own. An anonymous caller has none."""
