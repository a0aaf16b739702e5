"""Named bit fields in a 32-bit word."""

from typing import NamedTuple


class BitField(NamedTuple):
    """A named run of bits in a word."""

    name: str
    width: int
    meaning: str


class WordLayout:
    """Fields side by side, the first in the lowest bits."""

    def __init__(self, name: str, *fields: BitField) -> None:
        self.name = name
        self.fields = fields
        self.width = 0
        self._places: dict[str, tuple[int, int]] = {}
        for field in fields:
            self._places[field.name] = (self.width, (1 << field.width) - 1)
            self.width += field.width

    def shift(self, name: str) -> int:
        """A field's lowest bit."""
        return self._places[name][0]

    def mask(self, *names: str) -> int:
        """The word with all bits of these fields set."""
        return self.pack(**{name: self._places[name][1] for name in names})

    def pack(self, **values: int) -> int:
        """The word with these values, and 0 in the other fields."""
        word = 0
        for name, value in values.items():
            shift, largest = self._places[name]
            if not 0 <= value <= largest:
                raise OverflowError(f"{self.name}.{name} cannot hold {value}")
            word |= value << shift
        return word

    def get(self, word: int, name: str) -> int:
        """A field's value in a word."""
        shift, largest = self._places[name]
        return word >> shift & largest
