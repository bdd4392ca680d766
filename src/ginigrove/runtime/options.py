"""Records of options. Each option declares its flag, its help and its spelling once, as a field.

The command line builds its flags from these fields, the public functions pass their keywords to
`from_keywords`, and a printed command is made by `words`.
"""

import dataclasses
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, fields, is_dataclass
from typing import Any, Self

from ginigrove.runtime.errors import InputError

_KEY = "option"


@dataclass(frozen=True)
class Option:
    """How one option is written, and what it is for."""

    metavar: str
    """What follows the flag, such as COL. It is empty for a switch."""
    help: str
    section: str
    """The heading under which `--help` lists the flag."""
    flag: str | None = None
    """The flag, where it is not the field's name with dashes."""
    kind: type = str
    """The type that the command line converts a value to."""
    is_repeatable: bool = False
    off: str | None = None
    """The help of a further switch, such as --no-group, that sets the option to False."""
    read: Callable[[Any, str], Any] | None = None
    """Turns what was typed into the value that Python would give. It also receives the flag."""
    parse: Callable[[Any, str], Any] | None = None
    """Checks a value other than None, and returns it as the record keeps it."""
    spell: Callable[[Any], Any] = str
    """Turns one kept value back into what is typed."""

    def field(self, default: Any = None) -> Any:
        """Declare the option as a field of a record."""
        return dataclasses.field(default=default, metadata={_KEY: self})

    def flag_for(self, name: str) -> str:
        return self.flag or f"--{name.replace('_', '-')}"

    def off_flag_for(self, name: str) -> str:
        return self.flag_for(name).replace("--", "--no-", 1)


@dataclass(frozen=True, eq=False)
class Options:
    """The base of a frozen record of options. A field may hold another such record."""

    def __post_init__(self) -> None:
        for name, option, _ in self.declared():
            if option.parse and (value := getattr(self, name)) is not None:
                object.__setattr__(self, name, option.parse(value, option.flag_for(name)))
            elif option.is_repeatable and option.parse:
                object.__setattr__(self, name, option.parse((), option.flag_for(name)))

    def __setstate__(self, state: dict[str, Any]) -> None:
        # A pickle of an earlier release holds some options as text, and lacks the newer ones.
        vars(self).update(state)
        Options.__post_init__(self)

    @classmethod
    def declared(cls) -> Iterator[tuple[str, Option, Any]]:
        """Yield the name, the declaration and the default of each of the record's own options."""
        return ((f.name, f.metadata[_KEY], f.default) for f in fields(cls) if _KEY in f.metadata)

    @classmethod
    def nested(cls) -> dict[str, type["Options"]]:
        """Return the kind of each field that holds another record."""
        factories: dict[str, Any] = {f.name: f.default_factory for f in fields(cls)}
        return {name: kind for name, kind in factories.items() if is_dataclass(kind)}  # type: ignore[misc]

    @classmethod
    def from_keywords(cls, keywords: Mapping[str, Any]) -> Self:
        """Make the record from flat keywords, and pass those it lacks to the record within it."""
        own = {each.name for each in fields(cls)} - cls.nested().keys()
        values = {name: value for name, value in keywords.items() if name in own}
        rest = {name: value for name, value in keywords.items() if name not in own}
        for name, kind in cls.nested().items():
            values[name], rest = kind.from_keywords(rest), {}
        if rest:
            known = ", ".join(name for name, _, _ in cls.declared())
            raise TypeError(
                f"Unexpected keyword {next(iter(rest))!r}. Those for reading are {known}."
            )
        return cls(**values)

    def given(self) -> Iterator[tuple[str, Option, Any]]:
        """Yield the name, the declaration and the value of each option not at its default."""
        for name, option, default in self.declared():
            value = getattr(self, name)
            if option.parse and default is not None:
                default = option.parse(default, name)
            is_empty = isinstance(value, tuple | list | dict) and not value
            # A frame or an array must not be compared cell by cell.
            if not is_empty and not (type(value) is type(default) and value == default):
                yield name, option, value
        for name in self.nested():
            yield from getattr(self, name).given()

    def words(self) -> list[str]:
        """Return the flags and values that give this record on the command line."""
        words = []
        for name, option, value in self.given():
            flag = option.flag_for(name)
            if option.off and value is False:
                words.append(option.off_flag_for(name))
            elif not option.metavar:
                words.append(flag)
            else:
                many = value.items() if isinstance(value, dict) else value
                is_many = option.is_repeatable and isinstance(value, tuple | list | dict)
                words += [
                    w for each in (many if is_many else [value]) for w in (flag, option.spell(each))
                ]
        return words


def one_of(*choices: str) -> Callable[[Any, str], Any]:
    """Make the `parse` of an option that has these choices."""

    def parse(value: Any, flag: str) -> Any:
        if value not in choices:
            raise InputError(
                f"{flag} cannot be {value!r}. Choose {' or '.join(map(repr, choices))}."
            )
        return value

    return parse


def whole_number(least: int, most: int) -> Callable[[Any, str], int]:
    """Make the `parse` of an option that takes a whole number within these limits."""

    def parse(value: Any, flag: str) -> int:
        is_whole = hasattr(value, "__index__") and not isinstance(value, bool)
        if not (is_whole and least <= value <= most):
            raise InputError(f"{flag} is {value!r}. Give a whole number from {least} to {most:,}.")
        return int(value)

    return parse
