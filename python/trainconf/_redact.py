"""Hide the secrets in a config before it is shown or sent anywhere."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from typing import Any

HIDDEN = "<redacted>"

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_SECRET_WORDS = frozenset(
    {"apikey", "authorization", "cookie", "credential", "credentials", "passphrase", "passwd", "password"}
    | {"passwords", "secret", "secrets", "webhook"}
)
_SECRET_KEY_KINDS = frozenset(
    {"access", "account", "api", "auth", "aws", "comet", "encryption", "hf", "license", "openai", "private"}
    | {"signing", "ssh", "wandb"}
)
# In this field most tokens are pieces of text.
_TEXT_TOKEN_KINDS = frozenset(
    {"audio", "blank", "boi", "bos", "cls", "delimiter", "end", "eod", "eoi", "eos", "eot", "image", "mask"}
    | {"pad", "padding", "per", "placeholder", "prefix", "sep", "special", "start", "stop", "suffix", "unk"}
    | {"video"}
)
_SECRET_TEXT = re.compile(
    r"""
      \b(?: hf_[A-Za-z0-9]{30,} | sk-[\w-]{20,} | gh[pousr]_[A-Za-z0-9]{30,} | github_pat_\w{30,}
          | wandb_v1_\w{30,} | (?:AKIA|ASIA)[A-Z0-9]{16} | xox[abp]-[\w-]{10,} )
    | (?P<user>://[^/\s:@]*:) [^/\s]+ (?=@)
    | (?P<name>[?&;](?:\w*(?:token|secret|password|signature|api_?key)|sig)=) [^&;\s]+
    """,
    re.VERBOSE | re.IGNORECASE,
)
# A shorter secret is likely to occur in unrelated text by chance.
_SHORTEST_SEARCHED = 6


def is_secret_name(name: str) -> bool:
    """Whether a key such as `hf_token`, `apiKey` or `AWS_SECRET_ACCESS_KEY` usually holds a secret."""
    words = [word.lower() for word in _WORD.findall(name)]
    before, last = ["", "", *words][-2:]
    return (
        not _SECRET_WORDS.isdisjoint(words)
        or (last == "token" and before not in _TEXT_TOKEN_KINDS)
        or (last == "pwd" and before != "")
        or (last == "tokens" and before in _SECRET_KEY_KINDS)
        or (last in ("key", "keys") and before in _SECRET_KEY_KINDS)
    )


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
        return _SECRET_TEXT.sub(lambda match: (match["user"] or match["name"] or "") + HIDDEN, value)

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
