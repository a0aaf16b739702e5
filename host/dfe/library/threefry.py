"""Threefry-2x32 with 13 rounds (Salmon et al., 2011): the random numbers of `montecarlo`."""

import numpy as np
from numpy.typing import NDArray

_ROUNDS = 13
_ROTATIONS = (13, 15, 26, 6, 17, 29, 16, 24)
_KEY_PARITY = 0x1BD11BDA


def threefry(counters: NDArray[np.uint64], key: int) -> tuple[NDArray[np.uint32], NDArray[np.uint32]]:
    """Two random words for each counter. A counter's first word is its low half, as is the key's."""
    key_high, key_low = divmod(key, 2**32)
    keys = (key_low, key_high, key_low ^ key_high ^ _KEY_PARITY)
    x, y = counters.astype(np.uint32), (counters >> 32).astype(np.uint32)
    for index in range(_ROUNDS):
        if index % 4 == 0:
            subkey = index // 4
            x += keys[subkey % 3]
            y += (keys[(subkey + 1) % 3] + subkey) % 2**32
        rotation = _ROTATIONS[index % 8]
        x += y
        y[:] = (y << rotation | y >> (32 - rotation)) ^ x
    return x, y
