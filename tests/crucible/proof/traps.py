"""Pairs that look alike and are not, and pairs that are. `---` parts the two versions of `f`."""

import ast
import textwrap

HEAD = "from world import exists, g, h, make, read\ndef f(a, b):\n"


def versions(text):
    """What stands above `===` is in both. A version that is only a body gets `HEAD`."""
    shared, _, pair = textwrap.dedent(text).rpartition("===\n")
    for part in pair.split("---\n"):
        whole = "def f(" in part or "def f(" in shared
        yield ast.parse(shared + (part if whole else HEAD + textwrap.indent(part, " ")))


def pairs(text):
    cases = (case.partition("\n") for case in text.split("\n## ")[1:])
    return {name: tuple(versions(code + "\n")) for name, _, code in cases}


def name_in(tree):
    return "C.f" if any(getattr(node, "name", "") == "C" for node in tree.body) else "f"


TRAPS = pairs("""
## a helper's lambda no longer sees a later value
def f(a):
    h = g(lambda: a); a = 1
    return h()
---
def f(a):
    h = _made(a); a = 1
    return h()
def _made(a): return g(lambda: a)
## a helper's lambda reads a global of the same name
def f(a): return g(lambda: a)
---
def f(a): return _made()
def _made(): return g(lambda: a)
## a temporary file is deleted early
tmp = make(); name = tmp.name; return exists(name)
---
return exists(make().name)
## a callee lets go of its argument
tmp = make(); return read(tmp)
---
return read(make())
## a loop variable outlives its loop
out = []
for x in a: out.append(x.p)
g(out)
---
g([x.p for x in a])
## objects are freed in another order
del a; del b; g()
---
del b; del a; g()
## a warning sees the helper
import warnings
def old(): warnings.warn("old", stacklevel=3)
===
def f(): old()
---
def f(): _step()
def _step(): old()
## a callee reads the variables of its caller
import sys
def peek(): return sys._getframe(1).f_locals
===
x = 1; return peek()
---
y = 1; return peek()
## != does not negate ==
return 1 if a == "get" else 2
---
return 2 if a != "get" else 1
## >= does not negate <
return 1 if a < 0 else 2
---
return 2 if a >= 0 else 1
## a truth test is repeated after an event
if a:
    g()
    if a: return 1
---
if a:
    g()
    return 1
## a truth test is dropped
if a: pass
---
pass
## a variable is assigned after a closure took it
x = 1; h = lambda: x; x = 2; return h
---
x = 1; h = lambda: x; return h
## a closure changes a parameter
def h():
    nonlocal a
    a = 1
x = a; h(); return x
---
def h():
    nonlocal a
    a = 1
h(); return a
## a closure differs
return lambda: a + 1
---
return lambda: a + 2
## a closure takes a variable that was global
return lambda: x
x = 1
---
return lambda: x
## a dead yield
return 1
yield
---
return 1
## a dead assignment
return x
x = 1
---
return x
## except unbinds
e = 1
try: g()
except KeyError as e: pass
return e
---
e = 1
try: g()
except KeyError: pass
return e
## a variable may be unbound
if a: x = 1
x
---
if a: x = 1
## the value comes before the key
d = {}
for x in a: d[g(x)] = h(x)
return d
---
return {g(x): h(x) for x in a}
## 1 and True
return 1
---
return True
## 1 and 1.0
return (1,)
---
return (1.0,)
## 0.0 and -0.0
return 0.0
---
return -0.0
## a private name leaves its class
class C:
    def f(self): return self.__x
---
def _x(self): return self.__x
class C:
    def f(self): return _x(self)
## locals
x = 1; return locals()
---
y = 1; return locals()
## locals by another name
from builtins import locals as here
===
x = 1; return here()
---
y = 1; return here()
## eval
x = 1; return eval("x")
---
return eval("x")
## module-level code
LIMIT = 1
def f(): return LIMIT
---
LIMIT = 2
def f(): return LIMIT
## a function that it calls
def g(): return 1
def f(): return g()
---
def g(): return 2
def f(): return g()
## a function that it reaches through a table
def g(): return 1
TABLE = {1: g}
def f(): return TABLE[1]()
---
def g(): return 2
TABLE = {1: g}
def f(): return TABLE[1]()
## a default
def f(a=1): return a
---
def f(a=2): return a
## a docstring
"one"
---
"two"
## a variable is read before the walrus sets it
n = 0; result = g(n := 5); return n, result
---
n = 0; return n, g(n := 5)
## StopIteration in a generator expression
for x in a:
    if x.p: return True
return False
---
return any(x.p for x in a)
## StopIteration in an asynchronous comprehension
async def f(a):
    try:
        out = []
        for x in a: out.append(await x.p)
        return out
    except StopIteration: return None
---
async def f(a):
    try: return [await x.p for x in a]
    except StopIteration: return None
## the exception being handled
try: return g()
except KeyError as e: kept = e; raise ValueError
---
try: return g()
except KeyError as e: kept = e
raise ValueError
## a call moves into a try
x = g()
try: h()
except KeyError: pass
---
try: x = g(); h()
except KeyError: pass
## finally runs on a return too
if a is None: return 1
g()
---
try:
    if a is None: return 1
finally: g()
## the else of a loop
for x in a:
    if x: break
else: g()
---
for x in a:
    if x: break
g()
## only the third turn differs
x = y = 0
while g(): h(y); y = x; x = 1
---
while g(): h(0)
## one list or two
x = y = []; return x, y
---
return [], []
## a list is made once
x = []
while g(x): pass
---
while g([]): pass
## in place
a += b; return a
---
return a + b
## a global that a call can change
count = 0
def bump():
    global count
    count += 1
===
x = count; bump(); return x
---
bump(); return count
## a function that the module binds again
def one(): pass
def swap(): globals()["one"] = None
===
x = one; swap(); return x
---
swap(); return one
## a builtin that the module hides
from other import *
===
return True if a else False
---
return bool(a)
## a star is unpacked before the next argument
x = g(); return [*a, x]
---
return [*a, g()]
## a key is hashed before the next value
x = len(b); return {a: 1, **x}
---
return {a: 1, **len(b)}
## a part is formatted before the next
x = len(b); return "%s %s" % (a, x)
---
return "%s %s" % (a, len(b))
## an assertion can be switched off
assert a
---
if not a: raise AssertionError
## a helper is defined too late
def f(): return 1
X = f()
---
def f(): return _one()
X = f()
def _one(): return 1
## a helper is decorated
def f(): return g()
---
@cache
def _h(): return g()
def f(): return _h()
## a helper shares its default
def f(): return []
---
def _h(rows=[]): return rows
def f(): return _h()
## a helper sees the global and not the variable
def f(a): return a
---
def _h(): return a
def f(a): return _h()
## a new method overrides an inherited one
class C(Base):
    def f(self): return 1
---
class C(Base):
    def f(self): return 1
    def _hook(self): return 2
## a subclass overrides the new method
class C:
    def f(self): return 1
class D(C):
    def _one(self): return 2
---
class C:
    def f(self): return self._one()
    def _one(self): return 1
class D(C):
    def _one(self): return 2
## an older Python lacks the builtin
try: step = anext
except Exception: step = g
return step
---
return anext
## a function is not defined yet
def f():
    try: return later
    except Exception: return None
X = f()
def later(): pass
---
def f(): return later
X = f()
def later(): pass
## a class is not defined yet
def f():
    try: return Late
    except NameError: return None
X = f()
class Late(Exception): pass
---
def f(): return Late
X = f()
class Late(Exception): pass
## a hint in brackets makes no variable
(x): int
return x
---
x: int
return x
## a loop takes a set of constants in another order
if a is None: return [x for x in {1, 16, 2, 3, 4}]
return [x for x in a]
---
return [x for x in ({1, 16, 2, 3, 4} if a is None else a)]
## a new method joins those that are found by a prefix
class C:
    def f(self, kind): return getattr(self, f"_on_{kind}", g)() + 1
---
class C:
    def f(self, kind): return self._on_end(getattr(self, f"_on_{kind}", g)())
    def _on_end(self, n=0): return n + 1
## a new function joins those that are listed
def f(): return len(globals())
---
def f(): return len(globals())
def _spare(): pass
## a tuple becomes a set, which hashes
return a in ("x", "y")
---
return a in {"x", "y"}
## a hoisted table is changed elsewhere
def f(a): return a in [1, 2]
def k(): pass
---
_T = [1, 2]
def f(a): return a in _T
def k(): _T.append(3)
## a hoisted table shares its lists
def f(a): return {1: []}[a]
---
_T = {1: []}
def f(a): return _T[a]
## a hoisted pattern loses its flag
import re
def f(a): return re.match("x", a, flags=re.I)
---
import re
_P = re.compile("x")
def f(a): return _P.match(a)
## a flag becomes a position
import re
def f(a): return re.match("x", a, 2)
---
import re
_P = re.compile("x")
def f(a): return _P.match(a, 2)
## another module is called re
import regex as re
def f(a): return re.match("x", a)
---
import regex as re
def f(a): return re.compile("x").match(a)
## classes are asked about in another order
return isinstance(a, (g, h))
---
return isinstance(a, h) or isinstance(a, g)
""")

SOUND = pairs("""
## a literal changes sides
return "on" == a, 1 != g(b)
---
return a == "on", g(b) != 1
## comparisons with literals become one `in`
if a == "x" or a == 2:
    g()
---
if a in ["x", 2]:
    g()
## classes are gathered in a tuple
return isinstance(a, g) or isinstance(a, h)
---
return isinstance(a, (g, h))
## tables are hoisted
def f(a): return a in {1, 2} or a in [3] or {1: "x"}[a] or {2: "y"}.get(a, 0)
---
_FEW = frozenset((1, 2))
_ONE = (3,)
_X = {1: "x"}
Y = {2: "y"}
def f(a): return a in _FEW or a in _ONE or _X[a] or Y.get(a, 0)
## a pattern is hoisted
import re
def f(a): return re.sub("x+", "", a, flags=re.I | re.M)
---
import re
_XS = re.compile("x+", re.M | re.I)
def f(a): return _XS.sub("", a)
## a helper stands below the class
class C:
    def f(self): return self.x + 1
---
class C:
    def f(self): return _next(self)
def _next(it): return it.x + 1
## a joined text that was found to be true
name = " ".join(a)
if not name: return
g()
return h() if name and b else 0
---
name = " ".join(a)
if not name: return
g()
return h() if b else 0
## a helper makes a lambda
def f(a): return g(sorted(a, key=lambda x: x.p))
---
def f(a): return g(_ordered(a))
def _ordered(a): return sorted(a, key=lambda x: x.p)
## variables are renamed
total = 0
for row in a: total = total + row
return total
---
t = 0
for r in a: t = t + r
return t
## a flag becomes a return
found = False
for x in a:
    if x == b:
        found = True
        break
return found
---
for x in a:
    if x == b: return True
return False
## a comprehension is returned
out = []
for x in a:
    if x: out.append(x.p)
return out
---
return [x.p for x in a if x]
## integers have opposites
return 1 if len(a) < 3 else 2
---
return 2 if len(a) >= 3 else 1
## a closure is rearranged
def h(x):
    if x: return a
    else: return b
return h
---
def h(x): return a if x else b
return h
## a function is extracted
def f(a, b):
    if a is None: raise ValueError(b)
    return g(a)
---
def f(a, b):
    _check(a, why=b)
    return g(a)
def _check(value, why):
    if value is None: raise ValueError(why)
## a method is extracted
class C:
    def f(self): return self.__x + 1
---
class C:
    def f(self): return self._x() + 1
    def _x(self): return self.__x
## a constant is named
def f(a): return a[:80]
---
_WIDTH = 80
def f(a): return a[:_WIDTH]
## finally is written out
try: g()
except:
    h()
    raise
h()
---
try: g()
finally: h()
## asynchronous code
async def f(a):
    async with a as b:
        async for x in b:
            if x: yield await x
---
async def f(a):
    async with a as c:
        async for y in c:
            if not y: continue
            yield await y
## a match
match a:
    case [x, y] if x:
        if y: return 1
        else: return 2
    case _: return b
---
match a:
    case [x, y] if x: return 1 if y else 2
    case _: return b
""")

LENIENT = pairs("""
## a temporary gets a name
return g(g().p)
---
made = g(); return g(made.p)
## a loop becomes a comprehension, and more follows
out = []
for x in a: out.append(x.p)
g(out)
---
out = [x.p for x in a]
g(out)
## any
for x in a:
    for y in x:
        if y.p == b: return True
return False
---
return any(y.p == b for x in a for y in x)
## all
for x in a:
    if x and not g(x): return False
return True
---
return all(g(x) for x in a if x)
## next
for x in a:
    if x.p: return x.q
return None
---
return next((x.q for x in a if x.p), None)
## a generator is collected
return [x + b for x in a], tuple([x for x in b]), g()
---
return list(x + b for x in a), tuple(x for x in b), g()
## a loop over truths becomes `any` of the thing itself
for x in a:
    if x:
        return True
return False
---
return any(a)
## a template becomes an f-string
return "%s is %r" % (a, b.p)
---
return f"{a} is {b.p!r}"
""")

NOT_EVEN_LENIENT = pairs("""
## a temporary is freed earlier
tmp = make(); return exists(tmp.name)
---
return exists(make().name)
## a temporary is held across a yield
yield make().name
---
tmp = make(); yield tmp.name
## the last item is read again
for x in a: g(x)
return x
---
for y in a: g(y)
return x
## any stops early
return any([g(x) for x in a])
---
return any(g(x) for x in a)
## any for all
return any(x.p for x in a)
---
return all(x.p for x in a)
## a caller's function may stop the generator
for x in a:
    if b(x): return True
return False
---
return any(b(x) for x in a)
## any is a parameter
def f(a, any):
    for x in a:
        if x: return True
    return False
---
def f(a, any): return any(x for x in a)
## a number is not formatted as a text is
return "%d items" % (a,)
---
return f"{a} items"
## a lone operand may be a tuple
return "%s items" % a
---
return f"{a} items"
## a whole number's own `==` is not asked first beside a float
return 1.0 == a
---
return a == 1.0
## `!=` need not negate the `==` that `in` uses
return 1 if a != "x" and a != "y" else 2
---
return 1 if a not in ("x", "y") else 2
## `in` gives a truth value, and `or` its operand
return a == "x" or a == "y"
---
return a in ("x", "y")
## looking into a defaultdict adds to it
return "%s %s" % (a, a[b])
---
return f"{a} {a[b]}"
## a later operand changes an earlier one
return "%s %s" % (a, a.pop())
---
return f"{a} {a.pop()}"
""")
