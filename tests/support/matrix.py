"""A test that only repeats in another mode runs in the stage `matrix`, to keep CI short."""

from collections.abc import Iterable

import pytest


def one_by_default(values: Iterable[object], default: int = 0) -> list[object]:
    """For parametrize(). All but the value at that index are marked `matrix`."""
    return [
        value
        if index == default
        else pytest.param(
            *(value if isinstance(value, tuple) else [value]), marks=pytest.mark.matrix
        )
        for index, value in enumerate(values)
    ]
