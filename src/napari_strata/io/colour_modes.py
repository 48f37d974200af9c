"""8-bit pixels of other kinds as RGB."""

from __future__ import annotations

import numpy as np


def to_rgb(pixels: np.ndarray, mode: str) -> np.ndarray:
    """From one of Pillow's modes, such as ``"CMYK"``."""
    from PIL import Image

    channels = np.ascontiguousarray(pixels[..., : Image.getmodebands(mode)])
    return np.asarray(Image.frombytes(mode, pixels.shape[1::-1], channels.tobytes()).convert("RGB"))


def on_white(pixels: np.ndarray, *, premultiplied: bool = False) -> np.ndarray:
    """The last channel is opacity. What is transparent was erased, and should look like glass."""
    colours, opacity = pixels[..., :-1].astype(np.uint16), pixels[..., -1:].astype(np.uint16)
    shown = (colours if premultiplied else (colours * opacity + 127) // 255) + (255 - opacity)
    return np.broadcast_to(np.minimum(shown, 255), (*pixels.shape[:2], 3)).astype(np.uint8)
