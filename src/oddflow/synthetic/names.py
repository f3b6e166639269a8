"""Made-up names, all under `.example`, which is reserved and belongs to nobody."""

from functools import cache
from itertools import product

import numpy as np
import polars as pl

OFFICE_DOMAIN = "office.example"
HEX_DIGITS = "0123456789abcdef"

_WORDS = (
    "amber blue bright cedar clear copper daily east fair golden grand green high iron kind maple "
    "north oak open prime quick red royal silver stone sunny true west",
    "arrow bay bridge brook castle city coast field forest garden gate grove harbor hill island "
    "lake meadow mill park peak point ridge river road shore spring tower valley",
    "bank books cars clinic club college data design food forum games health homes hotel jobs labs "
    "law maps market media music news shop sport tools travel",
)
_STRIDE = 7_919  # A prime, so that neighbours in the list share no words.


@cache
def site_names(count: int) -> list[str]:
    """Give distinct names of web sites.

    Examples
    --------
    >>> site_names(2)
    ['www.amberarrowbank.example', 'www.grandshorelabs.example']
    """
    names = [f"www.{''.join(words)}.example" for words in product(*map(str.split, _WORDS))]
    return [names[n * _STRIDE % len(names)] for n in range(count)]


def random_text(rng: np.random.Generator, count: int, length: int, alphabet: str) -> pl.Series:
    letters = rng.choice(np.frombuffer(alphabet.encode(), np.uint8), (count, length))
    return pl.Series(letters.view(f"S{length}")[:, 0], dtype=pl.Binary).cast(pl.String)
