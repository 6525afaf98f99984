"""Random typed expressions, built from forms.py."""
import re
from dataclasses import dataclass
from random import Random
from typing import Iterator, Union

from forms import FORMS, GROUPS
from literals import CONSTANTS, LITERALS

HOLE = re.compile(r"\{([^{}]+)\}")
COLUMNS = {"bool": ["b1", "b2"], "int": ["i1", "i2"], "long": ["l1", "l2"], "double": ["d1", "d2"],
           "str": ["s1", "s2"], "ts": ["t1", "t2"], "date": ["day1"], "[int]": ["ai1", "ai2"], "[double]": ["ad1"],
           "[str]": ["as1"], "<str,int>": ["mi1"], "<str,str>": ["ms1"], "rec": ["r1"]}
# What now and then stands in a type's place, to try the implicit casts and the refusals.
STAND_INS = {"bool": "str int", "int": "long double str", "long": "int double str", "double": "int long str",
             "str": "int double bool ts date long [int]", "ts": "date str long", "date": "ts str", "bytes": "str int",
             "[int]": "[double] [str] int", "[double]": "[int]", "[str]": "[int] str", "<str,int>": "<str,str>"}
# JSON has no form for these, so they are shown through another type.
SHOWN_AS = {"interval": "unix_micros(TIMESTAMP '1970-01-01' + {})", "months": "(DATE '2000-01-01' + {})",
            "bytes": "hex({})"}


@dataclass(frozen=True)
class Node:
    type: str
    parts: tuple[Union[str, "Node"], ...]
    variables: frozenset[str] = frozenset()  # Those that an enclosing lambda must supply.

    def __str__(self) -> str:
        return "".join(map(str, self.parts))

    def shown(self) -> str:
        return SHOWN_AS.get(self.type, "{}").format(self)

    def children(self) -> list["Node"]:
        return [part for part in self.parts if isinstance(part, Node)]

    def descendants(self) -> Iterator["Node"]:
        for child in self.children():
            yield child
            yield from child.descendants()


def read_forms(text: str) -> list[list[tuple[str, str]]]:
    """Each form as its (result, form) variants, one for each type of its group."""
    forms = []
    for line in text.strip().splitlines():
        head, _, rest = line.partition(": ")
        result, _, group = head.partition(" ")
        for form in rest.split("; "):
            forms.append([(result.replace("$", each), HOLE.sub(lambda hole: hole[0].replace("$", each), form))
                          for each in GROUPS.get(group, "-").split()])
    return forms


FAMILIES = {family: read_forms(text) for family, text in FORMS.items()}
GIVING: dict[str, list[str]] = {}
for variants in (variants for forms in FAMILIES.values() for variants in forms):
    for result_type, variant in dict(variants).items():
        GIVING.setdefault(result_type, []).append(variant)


def leaf(random: Random, type_: str, scope: dict[str, str]) -> Node:
    variables = [name for name in scope if scope[name] == type_]
    if variables and random.random() < 0.8:
        name = random.choice(variables)
        return Node(type_, (name,), frozenset([name]))
    if random.random() < 0.02:
        return Node(type_, ("NULL",))
    from_row = type_ in COLUMNS and random.random() < 0.7
    return Node(type_, (random.choice(COLUMNS[type_] if from_row else LITERALS[type_]),))


def grow(random: Random, type_: str, depth: int, scope: dict[str, str]) -> Node:
    if type_ in STAND_INS and random.random() < 0.04:
        type_ = random.choice(STAND_INS[type_].split())
    if depth <= 0 or random.random() < 0.4:
        return leaf(random, type_, scope)
    return fill(random, type_, random.choice(GIVING[type_]), depth, scope)


def fill(random: Random, type_: str, form: str, depth: int, scope: dict[str, str]) -> Node:
    parts: list[Union[str, Node]] = []
    free: frozenset[str] = frozenset()
    for position, piece in enumerate(HOLE.split(form)):
        if position % 2 == 0:
            parts.append(piece)
        elif piece.startswith("@"):
            parts.append(random.choice(CONSTANTS[piece[1:]]))
        else:
            wanted, _, parameters = piece.partition("|")
            bound = dict(pair.split("=") for pair in parameters.split(",") if pair)
            child = grow(random, wanted, max(depth - 1, 1 if bound else 0), scope | bound)
            free |= child.variables - bound.keys()
            parts.append(child)
    return Node(type_, tuple(parts), free)


def expression(random: Random) -> tuple[str, Node]:
    """An expression, and the family of its outermost form."""
    family = random.choices(list(FAMILIES), [len(forms) + 10 for forms in FAMILIES.values()])[0]
    type_, form = random.choice(random.choice(FAMILIES[family]))
    return family, fill(random, type_, form, random.choice([1, 2, 2, 3, 4]), {})
