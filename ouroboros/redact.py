"""Clearing text from the target of secrets before it reaches a report, the ledger or a model."""

import base64
import functools
import json
import os
import re
from collections.abc import Iterable
from urllib.parse import quote, unquote

MASK = "[redacted]"
SECRET_WORDS = r"passw(?:or)?d|secret|api_?key|access_?key|private_?key|auth_?token|access_token"
SECRET_VARIABLE = re.compile(
    rf"(?i){SECRET_WORDS}|token|credential|_key$|_dsn$|database_url|auth_string"
)
SECRET_SHAPES = re.compile(
    r"\b(?:sk-[\w-]{20,}|gh[opsur]_\w{30,}|github_pat_\w{30,}|xox[abprs]-[\w-]{10,})"
    r"|\bAKIA[0-9A-Z]{16}\b|\beyJ[\w-]{10,}\.[\w-]{10,}\.[\w-]+"
    r"|-----BEGIN [A-Z ]*PRIVATE KEY-----[\s\S]*?(?:-----END [A-Z ]*-----|$)"
)
AFTER_A_LABEL = re.compile(
    rf"""(?i)((?:{SECRET_WORDS})['"]?\s*[:=]\s*b?['"])[^'"\n]+"""
    r"|(\bbearer )[\w.~+/=-]{8,}|(://[^/\s:@]{1,100}:)[^/\s@]+(?=@)"
)
# Settings pass these on to make a suite run. Masking them would only hide what reports must show.
PLAIN_VARIABLE = re.compile(r"\w*PATH|\w*_(SETTINGS_)?MODULE|LANG\w*|LC_\w+|TZ|TERM|USER|CI")
PASSWORD_IN_URL = re.compile(r"://[^/\s:@]*:([^/\s@]+)@")
TOKEN = re.compile(r"[A-Za-z0-9_-]{20,}")
LOOKS_RANDOM = re.compile(r"(?=.*\d)(?=.*[A-Za-z])(?!.*://)\S+")
SHORTEST_SECRET = 6  # shorter values, such as `true`, would match ordinary words
# pytest cuts the middle out of a long value, and leaves about a dozen characters at each end.
SHORTEST_FRAGMENT = 10
LONGEST_FRAGMENT = 200  # which keeps the pattern small for a key of several kilobytes

# The search edits the values that it has seen, and code slices them.
PIECE = 8
WORD = re.compile(rf"\S{{{PIECE},}}")

_concealed: set[str] = set()
_concealed_values: set[str] = set()


def conceal(variables: Iterable[str]) -> None:
    """From now on the values of these variables are secrets, whatever their names."""
    _concealed.update(variables)


def conceal_values(values: Iterable[str]) -> None:
    _concealed_values.update(values)


def is_secret(name: str) -> bool:
    """Whether this variable of our environment holds a secret."""
    value = os.environ.get(name, "")
    if len(value) < SHORTEST_SECRET:
        return False
    if SECRET_VARIABLE.search(name):
        return True
    is_path = os.path.isabs(value) and os.path.exists(value)
    return name in _concealed and not PLAIN_VARIABLE.fullmatch(name) and not is_path


def without_known_secrets(text: str) -> str:
    """Mask the secrets that we know, and no others: whole, escaped, encoded or in part."""
    variables = (os.environ[name] for name in [*os.environ] if is_secret(name))
    if not (values := frozenset(_concealed_values).union(variables)):
        return text
    pieces = _pieces(values)
    return WORD.sub(lambda word: _without(pieces, word[0]), _pattern(values).sub(MASK, text))


def redact(text: str, limit: int | None = 500) -> str:
    """Mask the secrets that we know and what looks like one, then cut the text short."""
    text = SECRET_SHAPES.sub(MASK, without_known_secrets(text))
    text = AFTER_A_LABEL.sub(lambda m: (m[1] or m[2] or m[3]) + MASK, text)
    text = text.encode(errors="backslashreplace").decode()  # lone surrogates cannot be stored
    return text if limit is None or len(text) <= limit else f"{text[:limit]}..."


@functools.lru_cache(maxsize=8)
def _pattern(values: frozenset[str]) -> re.Pattern[str]:
    secrets = _with_passwords(values)
    forms = {form for secret in secrets for form in _spellings(secret)}
    for secret in filter(LOOKS_RANDOM.fullmatch, secrets):
        ends = range(SHORTEST_FRAGMENT, min(len(secret), LONGEST_FRAGMENT))
        forms |= {part for length in ends for part in (secret[:length], secret[-length:])}
    longest_first = sorted(forms, key=len, reverse=True)
    return re.compile("|".join(re.escape(f) for f in longest_first if len(f) >= SHORTEST_SECRET))


def _with_passwords(values: frozenset[str]) -> frozenset[str]:
    """An address may be taken apart, and its password or token used alone."""
    inside = {unquote(found) for value in values for found in PASSWORD_IN_URL.findall(value)}
    inside.update(found for value in values if "://" in value for found in TOKEN.findall(value))
    return values.union(filter(LOOKS_RANDOM.fullmatch, inside))


@functools.lru_cache(maxsize=8)
def _pieces(values: frozenset[str]) -> frozenset[str]:
    """Stretches of the random secrets, forwards and backwards, that are no word or number."""
    secrets = [secret.lower() for secret in _with_passwords(values)]
    pieces = {
        secret[start : start + PIECE]
        for secret in filter(LOOKS_RANDOM.fullmatch, secrets)
        for start in range(len(secret) - PIECE + 1)
    }
    return frozenset(filter(LOOKS_RANDOM.fullmatch, pieces | {piece[::-1] for piece in pieces}))


def _without(pieces: frozenset[str], word: str) -> str:
    starts = (at for at in range(len(word)) if word[at : at + PIECE].lower() in pieces)
    kept, end = [], -1
    for start in starts:
        if start > end:
            kept += [word[max(end, 0) : start], MASK]
        end = start + PIECE
    return "".join(kept) + word[max(end, 0) :]


def _spellings(secret: str) -> set[str]:
    raw = os.fsencode(secret)
    return {
        *(secret, secret.strip() or secret, repr(secret)[1:-1], ascii(secret)[1:-1]),
        *(repr(raw)[2:-1], json.dumps(secret)[1:-1], quote(raw, safe="")),
        base64.b64encode(raw).decode().rstrip("="),
    }
