"""Maps scRNA-seq cells onto a section."""

BACKBONE_NAMES = ("scvi", "scphere", "vasc", "dra", "scdha")  # named here, since their package imports torch
