"""What is kept of a request on which the challenger differed: no credentials, and no cookies."""

import re
from typing import Any
from urllib.parse import unquote

from handoff.service.comparison import Decimal, Divergence, Missing
from handoff.service.messages import PARAMETER, SECRET_NAME, Request, without_secrets
from ouroboros.ledger.handoffs import Sample
from ouroboros.redact import MASK, SHORTEST_SECRET

SHOWN = 200


def sample_of(request: Request, spot: Divergence) -> Sample:
    secrets = _secrets(request)
    secret = any(SECRET_NAME.search(str(part)) for part in spot.place)

    def cleared(text: str) -> str:
        for value in secrets:  # an answer may echo them under any name
            text = text.replace(value, MASK)
        return without_secrets(text, SHOWN)

    def shown(value: Any) -> str:
        if spot.place == ("status",):
            return str(value or "no answer")
        return MASK if secret and not isinstance(value, Missing) else cleared(_brief(value))

    return Sample(
        request=cleared(str(request)),
        headers=request.storable_headers,
        field=cleared(spot.field),
        incumbent=shown(spot.incumbent),
        challenger=shown(spot.challenger),
    )


def _brief(value: Any) -> str:
    """Not what is inside a list or an object, where anything may be secret."""
    if isinstance(value, list | dict):
        return f"{'a list' if isinstance(value, list) else 'an object'} of {len(value)}"
    if isinstance(value, Decimal | Missing):
        return str(value)
    if isinstance(value, str):
        return f'"{value}"'
    return {"True": "true", "False": "false", "None": "null"}.get(str(value), str(value))


def _secrets(request: Request) -> list[str]:
    values = [
        value.decode("latin-1")
        for name, value in request.headers
        if SECRET_NAME.search(name.decode("latin-1"))
    ]
    given = (found[0].partition("=") for found in PARAMETER.finditer(request.target))
    named = [value for name, _, value in given if SECRET_NAME.search(unquote(name))]
    values += [*named, *map(unquote, named)]
    words = {word for value in values for word in re.split(r"[\s;=,]+", value)}
    return sorted((word for word in words if len(word) >= SHORTEST_SECRET), key=len, reverse=True)
