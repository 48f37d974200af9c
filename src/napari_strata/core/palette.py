"""The colours that labels get."""

import colorsys
from collections.abc import Sequence

MISSING = (0.6, 0.6, 0.6, 1.0)  # grey shows on both H&E and a black canvas
# Okabe and Ito's colour-blind-safe colours, then Paul Tol's, with those nearest to H&E's pink last. From the fifteenth
# on, each is the farthest in CIEDE2000 from all before it, among colours that stand out from white, grey and black.
PALETTE = (
    "#0072b2", "#e69f00", "#009e73", "#f0e442", "#56b4e9", "#d55e00", "#99ddbb", "#332288", "#999933", "#663300",
    "#117733", "#882255", "#aa4499", "#cc79a7", "#004444", "#ffbbaa", "#ee0044", "#44ff00", "#776666", "#9988ff",
    "#223300", "#ffccff", "#440000", "#886600", "#6644ff", "#00eeff", "#557777", "#ff00ff", "#aa8866", "#aa0000",
    "#330033", "#33aa00", "#666699", "#555544", "#66aaaa", "#004466", "#ddffaa", "#aaaacc", "#ee7766", "#778866",
    "#ccbb88", "#ff9955", "#556600", "#aa6666", "#ff0088", "#995533", "#00cc77", "#99cc00",
)  # fmt: skip


def palette(n: int) -> list[str]:
    """Distinct colours. The first ones stay the same however many are asked for."""
    golden = (5**0.5 - 1) / 2
    more = (colorsys.hsv_to_rgb(i * golden % 1, 0.55 + 0.2 * (i % 3), 0.95 - 0.3 * (i % 2)) for i in range(n))
    return [*PALETTE, *("#" + bytes(round(255 * part) for part in rgb).hex() for rgb in more)][:n]


def palette_keeping(names: Sequence[str], kept: dict[str, str]) -> list[str]:
    """A colour for each name: the one it has, or else one that no other name has."""
    taken = {kept[name] for name in names if name in kept}
    spare = iter(colour for colour in palette(2 * len(names)) if colour not in taken)
    return [kept.get(name) or next(spare) for name in names]
