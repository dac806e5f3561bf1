"""Varying numbers and strings."""

import re
from collections.abc import Callable, Sequence
from itertools import islice
from random import Random

from crucible.inputs.hard_values import HARD, HARD_CHARACTERS
from crucible.inputs.variation.clues import Clues
from crucible.inputs.variation.patterns import grow

WIDE_DIGITS = str.maketrans("0123456789", "".join(chr(0xFF10 + n) for n in range(10)))
PIECES = re.compile(r"[^\W\d]+|\d+|\s+|.", re.DOTALL)
SIGN = re.compile(r"[\W_]")
SEPARATORS = "\n&;,| /"
LONGEST_TOKEN = 8
URL = re.compile(r"(\w+)://([^/?#\s]*)(\S*)")
# Filled with its scheme, its authority and the rest.
URL_SHAPES = (
    *("{0}://user:secret@{1}{2}", "{0}://[::1]:8080{2}", "{0}://{1}:0{2}", "//{1}{2}", "{0}://{1}"),
    *("{0}://{1}{2}/", "{0}://{1}/a/../%2F;b{2}", "{0}://{1}{2}?a=&a=1+2", "{0}://{1}{2}#a?b"),
)
# Doubling a text again and again would make each replay slower than the last.
MAX_LENGTH = 600
# Varied numbers stay below this, so that arithmetic on two of them cannot overflow a float.
LARGEST = 1e60


class Atoms:
    """`near` holds the other values of the same type in the case, for ties and duplicates."""

    def __init__(self, rng: Random, clues: Clues) -> None:
        self.rng, self.clues = rng, clues
        self.recorded_strings: list[str] = []
        self.telling: list[str] = []
        """Texts that tell a swapped operation from its near-synonyms."""

    def integer(self, value: int, near: Sequence[float] = ()) -> int:
        rng = self.rng
        ways: list[Callable[[], float]] = [
            lambda: value + rng.choice((-1, 1, 1, -1, 2, -2)),
            lambda: value + rng.randint(-10, 10),
            lambda: -value,
            lambda: rng.choice(HARD[int].common),
            lambda: rng.choice(HARD[int].common),
            lambda: self._constant() + rng.choice((-1, 0, 0, 1)),
            lambda: (
                self._constant() * rng.choice((1, 2, -1, self._constant())) + rng.randint(-1, 1)
            ),
            lambda: rng.choice(near or [0]) + rng.choice((0, 0, 0, -1, 1)),
            lambda: rng.choice((value * 2, value * 10, value // 2, value // 10)),
            lambda: rng.randint(0, 10 ** rng.randint(1, 4)),
            lambda: self._power() if rng.random() < 0.25 else rng.randint(0, 9),
        ]
        result = rng.choice(ways)()
        return int(result) if abs(result) < LARGEST else value

    def real(self, value: float, near: Sequence[float] = ()) -> float:
        rng = self.rng
        start = value if abs(value) < 1e50 else 1.0
        ways: list[Callable[[], float]] = [
            lambda: self.integer(int(start), near),
            lambda: self.integer(int(start), near) + rng.choice((0.5, 0.25, 0.7, 0.05, -0.001)),
            lambda: round(rng.uniform(0, 10), rng.randint(1, 3)),
            lambda: round(rng.uniform(-1, 1) * 10 ** rng.randint(0, 4), rng.randint(1, 3)),
            lambda: round(start + rng.choice((-1, 1)) * 10 ** -rng.randint(1, 4), 9),
            lambda: start * rng.choice((-1, 10, 0.1, 1000, 0.001)),
            lambda: rng.choice(HARD[float].common),
            lambda: rng.choice(near or [0]),
            lambda: self._constant(),
            lambda: (
                rng.choice((1, 0.9999, 0.99999999, 0.9995, 1.5))
                * self._power() ** rng.choice((1, 1, -1))
            ),
        ]
        return float(rng.choice(ways)())

    def text(self, value: str, near: Sequence[str] = ()) -> str:
        rng = self.rng
        ways: list[Callable[[], str]] = [
            lambda: rng.choice(HARD[str].common),
            lambda: rng.choice(near or HARD[str].common),
            lambda: rng.choice(near or [value]).swapcase(),
            lambda: self._word(),
            lambda: self._word(),
            lambda: rng.choice((f"{value}\n", f" {value}", f"{value} ", f"-{value}", value * 2)),
            lambda: rng.choice((str.upper, str.lower, str.title, _widened))(value),
            lambda: self._edit(list(value), rng.choice(HARD_CHARACTERS + value)),
            lambda: self._edit(list(value), rng.choice(value or "a")),
            lambda: self._edit(PIECES.findall(value), self._word()),
            lambda: self._edit(PIECES.findall(value), self._word()),
            lambda: " ".join(self._edit_list(value.split(" "), self._word())),
            lambda: self._renumbered(value),
            lambda: self._renumbered(value),
            lambda: self._spliced(value),
            lambda: self._composed(value),
            lambda: self._edit(list(value), self._composed(value)),
            lambda: self._edit(PIECES.findall(value), self._token(value)),
            lambda: self._stuttered(value),
            lambda: self._with_a_copy(value),
        ]
        if " " in value.strip():
            ways += [lambda: self._reworded(value)] * 6
        if self.telling:
            ways += [lambda: self._edit(list(value), rng.choice(self.telling))] * 2
        if self.clues.patterns:
            ways += [self._grown, self._grown, lambda: self._grown() + self._suffix()]
        return rng.choice(ways)()[: max(MAX_LENGTH, len(value))]

    def within(self, value: str, parts: Sequence[str], near: Sequence[str] = ()) -> str:
        """Often only one of these parts of it is edited, or else one line."""
        rng = self.rng
        inside = [each for each in parts if each in value and each != value]
        if "\n" in value.strip() and not (inside and rng.random() < 0.7):
            inside = [*filter(None, value.split("\n"))]
        if not inside or rng.random() < 0.3:
            return self.text(value, near)
        part = rng.choice(inside)
        before, _, after = rng.choice((value.partition, value.rpartition))(part)
        return before + self.text(part, near) + after

    def edges(self, value: str | int | float) -> list[str | int | float]:
        if not isinstance(value, str):
            return [type(value)(0), -value, value + 1, value - 1]
        edits = ["", f"{value}\n", f" {value} ", f"{value}x", f"{value}.x", value.swapcase()]
        if last := re.search(r"[0-9]+(?=[^0-9]*$)", value):
            head, tail = value[: last.end()], value[last.end() :]
            # More digits than any unit keeps, to be rounded up or cut off.
            longer = ("0", ".5", "9999999999999", "3456789876543", ".3456789876543")
            edits += [*(head + digits + tail for digits in longer), _widened(value)]
            edits.insert(1, re.sub("[0-9]", "0", value))
        if url := URL.fullmatch(value):
            edits += (shape.format(*url.groups()) for shape in URL_SHAPES)
        # The code's own words, in another order.
        words = value.split(" ")
        for at in self._known(words)[:3] if len(words) > 1 else ():
            own = [word for word in self.clues.strings if word.isalnum()][:4]
            edits += (" ".join((*words[:at], word, *words[at:])) for word in own)
        return [*edits]

    def _known(self, words: list[str]) -> list[int]:
        return [at for at, word in enumerate(words) if word.upper() in self.clues.words]

    def _constant(self) -> float:
        return self.rng.choice([*self.clues.numbers] or HARD[int].common)

    def _power(self) -> int:
        """A round number whose exponent the code may care about."""
        exponent = abs(self._constant()) + self.rng.randint(-1, 2)
        if not 0 <= exponent <= 40 or self.rng.random() < 0.4:
            exponent = self.rng.randint(0, 18)
        return int(self.rng.choice((10, 10, 10, 2, 1024 if exponent < 12 else 10)) ** int(exponent))

    def _word(self) -> str:
        rng = self.rng
        if self.clues.patterns and rng.random() < 0.15:
            return self._grown()
        if self.clues.strings and rng.random() < 0.75:
            word = self._known_word()
            return word + self._suffix() if rng.random() < 0.2 else word
        other = rng.choice(self.recorded_strings or HARD[str].common)
        return other if len(other) < 20 else rng.choice(other.split() or [other])

    def _known_word(self) -> str:
        related = self.clues.relatives and self.rng.random() < 0.25
        return self.rng.choice(self.clues.relatives if related else [*self.clues.strings])

    def _token(self, value: str) -> str:
        """A word or a character that the code may treat in a way of its own."""
        rng = self.rng
        token = rng.choice(rng.choice((self.telling, value, HARD_CHARACTERS, "", "")) or [""])
        word = token or self._word()
        return word if len(word) <= LONGEST_TOKEN else rng.choice(PIECES.findall(word))

    def _composed(self, value: str) -> str:
        """Two ways to treat a text mostly differ on a short one, if at all."""
        return "".join(self._token(value) for _ in range(self.rng.randint(1, 4)))

    def _stuttered(self, value: str) -> str:
        """With one of its signs twice."""
        signs = [each.end() for each in islice(SIGN.finditer(value), MAX_LENGTH)]
        at = self.rng.choice(signs or [len(value)])
        return value[:at] + value[at - 1 : at] + value[at:]

    def _with_a_copy(self, value: str) -> str:
        """With one more line or field, which is another but for one piece."""
        rng, inner = self.rng, value.strip()
        by = rng.choice([each for each in SEPARATORS if each in inner] or SEPARATORS)
        fields = value.split(by)
        pieces = PIECES.findall(rng.choice(fields))
        if pieces and rng.random() < 0.8:
            pieces[rng.choice((-1, rng.randrange(len(pieces))))] += rng.choice("1xA")
        fields.insert(rng.randint(0, len(fields)), "".join(pieces))
        return by.join(fields)

    def _suffix(self) -> str:
        return self.rng.choice(("\n", "x", "X", "1", ".x", "-1", " x"))

    def _grown(self) -> str:
        return grow(self.rng.choice([*self.clues.patterns]), self.rng)

    def _edit(self, parts: list[str], new: str) -> str:
        return "".join(self._edit_list(parts, new))

    def _edit_list(self, parts: list[str], new: str) -> list[str]:
        """Insert, replace or delete, more often at an end."""
        rng = self.rng
        at = rng.choice((0, len(parts), *(rng.randint(0, len(parts)) for _ in range(4))))
        span, given = rng.choice(((0, [new]), (0, [new]), (1, [new]), (1, [new]), (1, []), (3, [])))
        at = max(0, min(at, len(parts) - min(span, 1)))
        return [*parts[:at], *given, *parts[at + span :]]

    def _reworded(self, value: str) -> str:
        """In a sentence of some language, which words there are and their order are what count."""
        words, rng = value.split(" "), self.rng
        known = self._known(words)
        if rng.random() < 0.25:
            word = words.pop(rng.choice(known or range(len(words))))
        else:
            word = self._known_word() if self.clues.strings else rng.choice(words)
        beside = rng.choice(known) + rng.randint(0, 1) if known else rng.randint(0, len(words))
        words.insert(rng.choice((beside, rng.randint(0, len(words)))), word)
        return " ".join(words)

    def _renumbered(self, value: str) -> str:
        """Change one run of digits."""
        runs = list(re.finditer(r"[0-9]{1,30}", value))
        if not runs:
            return value + str(self.rng.randint(0, 20))
        run, rng = self.rng.choice(runs), self.rng
        digits = "".join(rng.choices("01234567899", k=rng.choice((1, 2, 3, 7, 12))))
        number = str(abs(self.integer(int(run[0])))).zfill(len(run[0]))
        new = rng.choice(
            (number, number, number, run[0] + digits, f"{run[0]}.{digits}", f"0{run[0]}")
        )
        return value[: run.start()] + new + value[run.end() :]

    def _spliced(self, value: str) -> str:
        ours = PIECES.findall(value)
        theirs = PIECES.findall(self.rng.choice(self.recorded_strings or [value]))
        at, start = self.rng.randint(0, len(ours)), self.rng.randint(0, len(theirs))
        if self.rng.random() < 0.5:
            return "".join(ours[:at] + theirs[start:])
        return "".join(ours[:at] + theirs[start : start + self.rng.randint(1, 8)] + ours[at:])


def _widened(value: str) -> str:
    return value.translate(WIDE_DIGITS)
