"""Operations that are often taken for one another, with the values that tell them apart."""

from dataclasses import dataclass
from functools import cache

HALVES = (0.5, 1.5, 2.5, -0.5, -2.5, 2.675, -7, 7, 2**53 + 1)
LINE_ENDS = ("\r\n", "\r", "\n", "\n\n", "\x0b", "\x0c", "\x1c", "\x85", "\u2028")
SPACES = ("  ", "\t", "\n", "\u00a0", "\u2003", "\x1f")
# Each pair is equal under some ways of ignoring case or accents, and not under others.
LOOKALIKES = (
    ("\u0131", "i"),
    ("\u00df", "ss"),
    ("\u017f", "s"),
    ("\u212a", "k"),
    ("\u0130", "i"),
    ("\u03c2", "\u03c3"),
    ("\ufb01", "fi"),
    ("\u00e9", "e\u0301"),
    ("A", "a"),
)


@dataclass(frozen=True, eq=False)
class Synonyms:
    operations: str
    """As `swaps` labels them: a method has a dot in front, and a library's name is in full."""
    values: tuple[object, ...] = ()
    """A text is also put around and into the texts that reach the operation."""
    pairs: tuple[tuple[str, str], ...] = ()
    """For two texts that reach it together."""
    surroundings: tuple[str, ...] = ()
    subclasses: bool = False
    serialises: bool = False
    """Whether it keeps only some types of a value's parts."""
    paths: bool = False
    """Whether a text that reaches it may name a file."""
    rivals: bool = False
    """Whether they do one job, so that any difference on the same operands is likely a slip."""


ZONES = ('time_zone("EST5EDT")', 'time_zone("LINT-14")')
TABLE = (
    Synonyms(
        ".lower .upper .casefold .swapcase str.lower str.upper str.casefold",
        tuple(one for one, _ in LOOKALIKES),
        LOOKALIKES,
        rivals=True,
    ),
    Synonyms("re.I re.IGNORECASE unicodedata.normalize", ("\u0130", "\u017f"), LOOKALIKES),
    Synonyms(".title .capitalize string.capwords", ("a b", "o'n", "aB", "\u01c6"), rivals=True),
    Synonyms(
        ".match .fullmatch .search re.match re.fullmatch re.search",
        ("\n", "x", " ", "0", "\nx"),
        rivals=True,
    ),
    Synonyms(".findall .finditer re.findall re.finditer .sub re.sub .replace", ("\\", "\\1", ".")),
    Synonyms(".strip .lstrip .rstrip .removeprefix .removesuffix", SPACES, rivals=True),
    Synonyms(".split .rsplit .splitlines", (*SPACES, *LINE_ENDS), rivals=True),
    Synonyms(".partition .rpartition re.split .readlines .readline", LINE_ENDS, rivals=True),
    Synonyms(".find .rfind .index .rindex", rivals=True),
    Synonyms(".startswith .endswith", ("x", "\n"), rivals=True),
    Synonyms(
        ".isdigit .isdecimal .isnumeric .isalnum .isalpha .isidentifier .isascii",
        ("\u00b2", "\u0663", "\u00bd", "\u4e94", "_", "\u00e9", "-", "1", ""),
        rivals=True,
    ),
    Synonyms(".islower .isupper .istitle .isspace", ("1", "", "aB", "\u01c5", "\u00a0")),
    Synonyms(".zfill .rjust .ljust .center", ("-", "+", -1), rivals=True),
    Synonyms("int float decimal.Decimal", ("_0", "e3", " ", "+", ".0", "nan", "inf", "\u0663")),
    Synonyms("int round math.floor math.ceil math.trunc .quantize", HALVES, rivals=True),
    Synonyms("// / % divmod math.fmod >> ** pow math.pow math.sqrt math.isqrt", (*HALVES, 10**400)),
    Synonyms("abs math.fabs math.copysign", (-0.0, -1, 10**400)),
    Synonyms("sum math.fsum statistics.mean statistics.fmean", (0.1, 1e16, -1e16)),
    Synonyms("math.log math.log10 math.log2", (1000, 10**15 - 1, 10**15, 2**29, 0.001)),
    Synonyms("min max < <= > >= sorted .sort", (float("nan"), float("inf"), -0.0)),
    Synonyms("% .format format f-string str repr ascii", ("%", "{}", "'", "\u00e9", 1e16, 1e-7)),
    Synonyms("type isinstance issubclass .__class__", (True,), subclasses=True),
    Synonyms("truth bool or and is len", (0, 0.0, "", b"", (), [], {}, False)),
    Synonyms(".get .setdefault .pop getattr hasattr in", (0, "", False, None)),
    Synonyms("is ==", (1000, 1.0, float("nan"))),
    Synonyms("all any", ([], ()), rivals=True),
    Synonyms(".encode .decode bytes json.dumps", ("\u00e9", "\u4e2d", "\ud800", "\ufeff")),
    Synonyms(
        "urllib.parse.quote urllib.parse.quote_plus html.escape shlex.quote re.escape",
        (" ", "/", "+", "'", "&", "~"),
        rivals=True,
    ),
    Synonyms("urllib.parse.urljoin urllib.parse.urlparse urllib.parse.urlsplit", ("/", ";a", "//")),
    Synonyms(
        "open io.open .open .read_text .write_text .read_bytes .write_bytes",
        ("\u00e9", "\r\n", "\ufeff"),
        surroundings=("ascii_locale()",),
    ),
    Synonyms(
        "glob.glob glob.iglob .glob .rglob os.listdir os.scandir os.walk .iterdir fnmatch.fnmatch",
        ("[a]", "*"),
        paths=True,
    ),
    Synonyms(
        "os.path.abspath os.path.realpath os.path.normpath .resolve .absolute .relative_to "
        "os.path.relpath os.path.exists os.path.lexists os.path.isfile os.path.isdir .exists "
        ".is_file .is_dir os.stat os.lstat shutil.copy shutil.copy2 shutil.copyfile",
        ("/", "/..", "~"),
        paths=True,
    ),
    Synonyms(
        "os.path.join os.path.basename os.path.dirname os.path.splitext pathlib.Path .with_suffix",
        ("/", "./", "//", ".", ".tar.gz", ""),
    ),
    Synonyms(
        ".fromtimestamp .utcfromtimestamp .now .utcnow .today .timestamp .astimezone "
        "time.localtime time.gmtime time.mktime calendar.timegm",
        (0, 86_399, 1_699_162_200),
        surroundings=ZONES,
    ),
    Synonyms(".total_seconds .seconds .days .isoformat .strftime", (-1, 86_400, 999, 1)),
    Synonyms("json.dumps json.loads", serialises=True),
    Synonyms("zip itertools.zip_longest map", ([],), rivals=True),
    Synonyms("copy.copy copy.deepcopy .copy list dict set tuple reversed"),
)


@cache
def synonyms_of(label: str) -> list[Synonyms]:
    """A method of a library's class is looked up by its own name too."""
    names = {label, f".{label.rpartition('.')[2]}"} if label.count(".") > 1 else {label}
    return [each for each in TABLE if names & {*each.operations.split()}]
