"""A sampler is a module here with ``recipes(section, basis, seed)``, which yields ``(name, make)``.

``make()`` returns the embedding in the order of ``basis.layout``; several run at once.
"""

from collections.abc import Callable, Iterator

import numpy as np

Recipes = Iterator[tuple[str, Callable[[], np.ndarray]]]
