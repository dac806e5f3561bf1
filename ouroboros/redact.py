"""Clearing text from the target of secrets before it reaches a report, the ledger or a model."""

import os
import re

MASK = "[redacted]"
SECRET_WORDS = r"passw(?:or)?d|secret|api_?key|access_?key|private_?key|auth_?token|access_token"
SECRET_VARIABLE = re.compile(rf"(?i){SECRET_WORDS}|token|credential|_key$|_dsn$|database_url")
SECRET_SHAPES = re.compile(
    r"\b(?:sk-[\w-]{20,}|gh[opsur]_\w{30,}|github_pat_\w{30,}|xox[abprs]-[\w-]{10,})"
    r"|\bAKIA[0-9A-Z]{16}\b|\beyJ[\w-]{10,}\.[\w-]{10,}\.[\w-]+"
    r"|-----BEGIN [A-Z ]*PRIVATE KEY-----[\s\S]*?(?:-----END [A-Z ]*-----|$)"
)
AFTER_A_LABEL = re.compile(
    rf"""(?i)((?:{SECRET_WORDS})['"]?\s*[:=]\s*b?['"])[^'"\n]+"""
    r"|(\bbearer )[\w.~+/=-]{8,}|(://[^/\s:@]{1,100}:)[^/\s@]+(?=@)"
)
SHORTEST_SECRET = 6


def redact(text: str, limit: int | None = 500) -> str:
    """Mask our environment's secrets and what looks like one, then cut the text short."""
    for name, value in os.environ.items():
        if len(value) >= SHORTEST_SECRET and SECRET_VARIABLE.search(name):
            text = text.replace(value, MASK)
    text = AFTER_A_LABEL.sub(lambda m: (m[1] or m[2] or m[3]) + MASK, SECRET_SHAPES.sub(MASK, text))
    text = text.encode(errors="backslashreplace").decode()  # lone surrogates cannot be stored
    return text if limit is None or len(text) <= limit else f"{text[:limit]}..."
