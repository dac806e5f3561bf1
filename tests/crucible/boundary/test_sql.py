import pytest

from crucible.boundary import sql


def outline(*statements):
    return sql.outline([("sql", each) for each in statements])


def test_a_loop_of_writes_has_the_outline_of_one_write():
    one = 'INSERT INTO "seats" (n) VALUES (1)'
    assert outline("BEGIN", one, one, "COMMIT") == ["begin", "insert seats", "commit"]


def test_other_columns_and_conditions_are_left_to_the_rows():
    assert outline("SELECT a, b FROM t WHERE a = 'for update' LIMIT 21") == outline(
        "select a from t"
    )


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (["SELECT n FROM t FOR UPDATE"], ["SELECT n FROM t"]),
        (["SELECT n FROM t"], ["SELECT n FROM t LIMIT 1000"]),
        (['UPDATE t SET "n" = ("t"."n" - 1)'], ['UPDATE t SET "n" = 4']),
        (["INSERT OR IGNORE INTO t VALUES (1)"], ["INSERT INTO t VALUES (1)"]),
        (["BEGIN", "DELETE FROM t", "COMMIT"], ["BEGIN", "DELETE FROM t"]),
        (["BEGIN", "SELECT 1", "DELETE FROM t"], ["SELECT 1", "BEGIN", "DELETE FROM t"]),
    ],
)
def test_what_no_rows_could_show_changes_the_outline(old, new):
    assert outline(*old) != outline(*new)


@pytest.mark.parametrize(
    ("old", "new", "lost"),
    [
        ("SELECT a FROM t ORDER BY id", "SELECT a FROM t", ["id"]),
        ("SELECT a FROM t ORDER BY a DESC, id", "SELECT a FROM t ORDER BY a DESC", ["id"]),
        ("SELECT a FROM t ORDER BY id LIMIT 1", "SELECT a FROM t LIMIT 1", ["id"]),
        ("SELECT b FROM t ORDER BY t.b ASC", 'SELECT "t"."b" AS "b" FROM t ORDER BY 1', []),
        ("SELECT a FROM t ORDER BY id", "SELECT COUNT(*) FROM t", []),
        ("SELECT a FROM t ORDER BY id LIMIT 1", "SELECT a FROM t LIMIT 21", []),
    ],
)
def test_an_order_may_go_only_where_no_rows_are_listed(old, new, lost):
    assert sql.lost_orders([old], [new]) == lost
