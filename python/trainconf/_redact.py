"""Hide the secrets in a config before it is shown or sent anywhere."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any

from trainconf._core import is_secret_name, replace_secret_shapes

HIDDEN = "<redacted>"

# A shorter secret is likely to occur in unrelated text by chance.
_SHORTEST_SEARCHED = 6


def _is_text_token(name: str, value: object) -> bool:
    """Whether this is a marker such as `think_token: <think>`, or a count such as `max_token: 512`."""
    is_marker = isinstance(value, str) and value[:1] + value[-1:] in ("<>", "[]")
    return name.lower().endswith("token") and (is_marker or isinstance(value, (int, float)))


class Redactor:
    """Hides the values under secret keys, their copies inside other text, and well-known token shapes."""

    def __init__(self, tree: Any, *, keys: Iterable[str] = (), texts: Iterable[str] = ()) -> None:
        self._keys = frozenset(keys)
        found = {
            text for text in (*texts, *self._secrets(tree, "", False)) if len(text) >= _SHORTEST_SEARCHED
        }
        self._texts = sorted(found, key=len, reverse=True)

    def __call__(self, value: Any, path: str = "", secret: bool = False) -> Any:
        if isinstance(value, dict):
            return {key: self(item, *self._enter(key, item, path, secret)) for key, item in value.items()}
        if isinstance(value, list):
            return [self(item, path, secret) for item in value]
        if value is None or isinstance(value, bool):
            return value
        if secret:
            return HIDDEN
        if not isinstance(value, str):
            return value
        for text in self._texts:
            value = value.replace(text, HIDDEN)
        # The core takes no lone surrogates.
        return replace_secret_shapes(value.encode(errors="backslashreplace").decode(), HIDDEN)

    def _enter(self, key: object, value: object, path: str, secret: bool) -> tuple[str, bool]:
        name = str(key)
        path = f"{path}.{name}" if path else name
        named = name in self._keys or path in self._keys
        return path, secret or named or (is_secret_name(name) and not _is_text_token(name, value))

    def _secrets(self, value: Any, path: str, secret: bool) -> Iterator[str]:
        if isinstance(value, dict):
            for key, item in value.items():
                yield from self._secrets(item, *self._enter(key, item, path, secret))
        elif isinstance(value, list):
            for item in value:
                yield from self._secrets(item, path, secret)
        elif secret and isinstance(value, str):
            yield value
