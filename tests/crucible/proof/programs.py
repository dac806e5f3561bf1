"""Random programs, rearrangements of them, and a world that logs all that they do to it."""

import ast
import copy
import functools
import random
import sys
import warnings

VARIABLES = ("a", "b", "x", "y")
CONSTANTS = ("None", "True", "False", "0", "1", "1.0", "'s'", "()")
ERRORS = (KeyError, ValueError, StopIteration)
LONGEST_RUN = 60


class Writer:
    def __init__(self, seed):
        self.random = random.Random(seed)

    def fill(self, template, depth, loop=False):
        """`$` is an expression, `@` a variable, `B` a block, and `L` the block of a loop."""
        pick = self.random.choice
        for line in template.split("\n"):
            if line.strip() == "B":
                yield from (line[:-1] + each for each in self.block(depth - 1, loop))
            elif line.strip() == "L":
                yield from (line[:-1] + each for each in self.block(depth - 1, True))
            else:
                parts = {"$": lambda: self.expression(pick((0, 1, 1, 2))), "@": self.variable}
                yield "".join(parts[each]() if each in parts else each for each in line)

    def variable(self):
        return self.random.choice(VARIABLES[: self.random.choice((2, 4))])

    def expression(self, depth):
        pick = self.random.choice
        if depth == 0:
            return self.variable() if self.random.random() < 0.8 else pick(CONSTANTS)
        parts = {"$": lambda: self.expression(pick((0, depth - 1))), "@": self.variable}
        return "(" + "".join(parts[c]() if c in parts else c for c in pick(EXPRESSIONS)) + ")"

    def block(self, depth, loop):
        for _ in range(self.random.choice((1, 1, 2, 3))):
            simple = SIMPLE + JUMPS * loop
            templates = COMPOUND if depth > 0 and self.random.random() < 0.6 else simple
            yield from self.fill(self.random.choice(templates), depth, loop)

    def function(self):
        start = ["x = g()", "y = None"][: self.random.choice((0, 2, 2))]
        lines = [*start, *self.block(2, False), *self.fill(self.random.choice(SIMPLE), 0)]
        return ast.parse(
            "from world import g\ndef f(a, b):\n" + "".join(f"    {line}\n" for line in lines)
        )


EXPRESSIONS = (
    *("g($)", "g()", "g($, k=$)", "g(*$, $)", "@.p", "@[$]", "$ + $", "$ == $", "$ != $"),
    *("$ < $ < $", "@ is None", "@ is not @", "$ in @", "not $", "$ and $", "$ or $"),
    *("$ if $ else $", "$, $", "[$]", "[]", "{'k': $}", "{$: $}", "y := $", "bool($)"),
    *("[g(i) for i in @ if i]", "{i: g(b) for i in @}", "lambda: @", "f'{@}{@!r}'", "len(@)"),
)
SIMPLE = (
    *("@ = $", "@ = $", "g($)", "g($)", "return $", "@.p = $", "@[$] = $", "@ += $", "pass"),
    *("@, @ = $", "del @", "raise KeyError($)", "assert $", "@.append($)", "@.p += $"),
)
JUMPS = ("break", "continue")
COMPOUND = (
    *("if $:\n B", "if $:\n B\nelse:\n B", "if $:\n B\nelse:\n B", "while g($):\n L"),
    *("for @ in $:\n L", "for @ in $:\n L\nelse:\n B", "for y in (0, 1):\n L", "with @ as @:\n B"),
    *("try:\n B\nexcept KeyError:\n B", "try:\n B\nfinally:\n B", "with g():\n B"),
    *("try:\n B\nexcept ValueError as y:\n B\nexcept Exception:\n g()\n raise\nelse:\n B",),
)


def edited(tree, chance):
    """The tree after one edit. Some edits are sound, some only look so, and most depend."""
    tree = copy.deepcopy(tree)
    blocks = [
        block
        for node in ast.walk(tree.body[1])
        for field in ("body", "orelse", "finalbody")
        if isinstance(block := getattr(node, field, None), list) and block
    ]
    for _ in range(20):
        block = chance.choice(blocks)
        if chance.choice(EDITS)(block, chance.randrange(len(block)), chance):
            break
    if chance.random() < 0.15:
        extract(tree, chance)
    return ast.parse(ast.unparse(ast.fix_missing_locations(tree)))


def negate(block, at, chance):
    node = block[at]
    if not isinstance(node, ast.If):
        return False
    node.test = ast.UnaryOp(ast.Not(), node.test)
    node.body, node.orelse = node.orelse or [ast.Pass()], node.body
    return True


def move_out(block, at, chance):
    inner = getattr(block[at], chance.choice(("body", "orelse", "finalbody")), None)
    if not inner:
        return False
    if chance.random() < 0.5:
        block.insert(at + 1, inner.pop())
    else:
        block.insert(at, inner.pop(0))
    inner += [] if inner else [ast.Pass()]
    return True


def move_in(block, at, chance):
    if at + 1 == len(block) or not hasattr(block[at], "body"):
        return False
    following = block.pop(at + 1)
    block[at].body.append(following)
    if isinstance(block[at], ast.If):
        block[at].orelse.append(copy.deepcopy(following))
    return True


def swap(block, at, chance):
    if at == 0:
        return False
    block[at - 1], block[at] = block[at], block[at - 1]
    return True


def drop(block, at, chance):
    block[at] = ast.Pass()
    return True


def name_a_part(block, at, chance):
    parts = [(n, f) for n in ast.walk(block[at]) for f, v in ast.iter_fields(n) if _is_value(v)]
    if not parts:
        return False
    node, field = chance.choice(parts)
    name = chance.choice(("t", "t", "y"))
    block.insert(at, ast.Assign([ast.Name(name, ast.Store())], getattr(node, field)))
    setattr(node, field, ast.Name(name, ast.Load()))
    return True


def change_a_leaf(block, at, chance):
    leaves = [n for n in ast.walk(block[at]) if isinstance(n, ast.Constant | ast.Name)]
    if not leaves:
        return False
    leaf = chance.choice(leaves)
    if isinstance(leaf, ast.Name) and leaf.id in VARIABLES:
        leaf.id = chance.choice(VARIABLES)
    elif isinstance(leaf, ast.Constant) and not isinstance(leaf.value, str):
        leaf.value = chance.choice((None, True, 0, 1, 1.0))
    return True


def spell_out(block, at, chance):
    match block[at]:
        case ast.If(ast.BoolOp(_, [first, second]), body, orelse):
            block[at] = ast.If(first, [ast.If(second, body, copy.deepcopy(orelse))], orelse)
        case ast.While(test, body, []):
            leave = ast.If(ast.UnaryOp(ast.Not(), test), [ast.Break()], [])
            block[at] = ast.While(ast.Constant(True), [leave, *body], [])
        case ast.Return(ast.IfExp(test, then, orelse)):
            block[at] = ast.If(test, [ast.Return(then)], [ast.Return(orelse)])
        case ast.AugAssign(target, operator, value):
            block[at] = ast.Assign([target], ast.BinOp(target, operator, value))
        case ast.Try(body, [], [], final):
            block[at : at + 1] = [*body, *final]
        case ast.Try(body, [handler], [], []):
            handler.body, after = [ast.Pass()], handler.body
            block[at].orelse = [ast.Return(None)]
            block[at + 1 : at + 1] = after
        case _:
            return False
    return True


def extract(tree, chance):
    """Move an expression into a helper, which is given most of its variables."""
    nodes = [node for node in ast.walk(tree.body[1]) if _is_value(getattr(node, "value", None))]
    if nodes:
        node = chance.choice(nodes)
        names = {each.id for each in ast.walk(node.value) if isinstance(each, ast.Name)}
        given = ", ".join(n for n in VARIABLES if n in names and chance.random() < 0.9)
        tree.body += ast.parse(f"def _h({given}): return ({ast.unparse(node.value)})").body
        node.value = ast.parse(f"_h({given})", mode="eval").body


def _is_value(node):
    return isinstance(node, ast.expr) and isinstance(getattr(node, "ctx", ast.Load()), ast.Load)


EDITS = (negate, move_out, move_in, swap, drop, name_a_part, change_a_leaf, spell_out, spell_out)


class Enough(BaseException):
    pass


@functools.lru_cache(maxsize=2)  # the two versions, which run in one world after another
def compiled(tree):
    with warnings.catch_warnings(action="ignore"):
        return compile(ast.Module(tree.body[1:], []), "<target>", "exec")


class World:
    """Its answers depend on its seed and on how much has happened, so on nothing but the log."""

    def __init__(self, seed, tier=1):
        """It does nothing that the assumptions of this tier rule out."""
        self.seed, self.log, self.alive, self.made = seed, [], set(), 0
        self.is_strict = tier < 2
        self.tested = None

    def event(self, name, *operands):
        if len(self.log) >= LONGEST_RUN:
            raise Enough
        self.tested = None
        handled = repr(type(sys.exc_info()[1]))
        self.log.append((name, describe(operands), handled, self.is_strict and {*self.alive}))
        chance = random.Random(self.seed * 1000 + len(self.log))
        if chance.random() < 0.08:
            raise chance.choice(ERRORS if self.is_strict else ERRORS[:-1])(len(self.log))
        return chance

    def result(self, name, *operands):
        return self.thing() if self.event(name, *operands).random() < 0.9 else None

    def thing(self):
        self.made += 1
        self.alive.add(self.made)
        return Thing(self, self.made)

    def run(self, tree):
        def g(*given, **named):
            called = [each() for each in given if getattr(each, "__name__", "") == "<lambda>"]
            return self.result("g", given, named, called)

        scope = {"g": g}
        exec(compiled(tree), scope)
        try:
            outcome = describe(scope["f"](self.thing(), self.thing()))
        except Enough:
            outcome = None
        except Exception as error:
            outcome = type(error), describe(error.args), type(error.__context__)
        return self.log, outcome if len(self.log) < LONGEST_RUN else None


class Thing:
    def __init__(self, world, number):
        vars(self).update(world=world, number=number)

    def __del__(self):
        self.world.alive.discard(self.number)

    def __bool__(self):
        """The prover assumes that a test which is repeated at once gives the same answer."""
        world = self.world
        known = world.tested or {}
        if self.number not in known:
            known = {self.number: world.event("bool", self).random() < 0.5}
        world.tested = known
        return known[self.number]

    def __next__(self):
        if self.world.event("next", self).random() < 0.4:
            raise StopIteration
        return self.world.thing()

    def __iter__(self):
        self.world.event("iter", self)
        return self.world.thing()

    def __len__(self):
        return self.world.event("len", self).randrange(3)

    def __hash__(self):
        self.world.event("hash", self)
        return self.number

    def __format__(self, spec):
        return f"{self.world.event('format', self, spec).random():.2}"

    def __str__(self):
        return self.__format__("")

    def __repr__(self):
        return f"{self.world.event('repr', self).random():.2}"

    def __getattr__(self, name):
        if name.startswith("__"):
            raise AttributeError(name)
        return self.world.result("getattr", self, name)


def _logged(name):
    return lambda self, *given, **named: self.world.result(name, self, given, named)


for _name in (
    *("call", "setattr", "getitem", "setitem", "add", "radd", "iadd", "sub", "mul", "eq", "ne"),
    *("lt", "gt", "le", "ge", "contains", "enter", "exit"),
):
    setattr(Thing, f"__{_name}__", _logged(_name))


def describe(value, depth=4):
    if isinstance(value, Thing):
        return f"#{value.number}"
    if isinstance(value, tuple | list | dict) and depth:
        parts = value.items() if isinstance(value, dict) else value
        return type(value).__name__, [describe(part, depth - 1) for part in parts]
    plain = isinstance(value, int | float | str | None)
    return repr(value) if plain else type(value).__name__


def difference(old, new, runs=12, tier=1):
    """The first seed of a world in which the two behave differently, or None."""
    differing = (s for s in range(runs) if World(s, tier).run(old) != World(s, tier).run(new))
    return next(differing, None)
