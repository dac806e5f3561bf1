"""Prices, in cents. It is written the long way, so that there is something to simplify."""

PRICE = 250
POSTAGE = 490


def ships_free(items, member):
    if member:
        if items > 2:
            if items <= 30:
                return True
    return False


def quote(items, member):
    postage = 0 if ships_free(items, member) else POSTAGE
    return {"items": items, "postage": postage, "total": items * PRICE + postage}
