from pricing import quote, ships_free


def test_members_ship_middling_orders_free():
    assert ships_free(3, True)
    assert not any([ships_free(3, False), ships_free(2, True), ships_free(31, True)])


def test_a_quote_adds_the_postage():
    assert quote(1, False) == {"items": 1, "postage": 490, "total": 740}
