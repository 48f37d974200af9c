"""A pretrained encoder of pictures, from Hugging Face or a folder. Only its configuration and weights are read."""

from __future__ import annotations

import inspect
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import torch

from napari_strata.core.errors import StrataError

DEFAULT_MODEL = "microsoft/resnet-50"  # Apache 2.0, 102 MB; quicker than DINOv2-small, and steadier as a voter
IMAGENET = {"image_mean": (0.485, 0.456, 0.406), "image_std": (0.229, 0.224, 0.225)}  # for a model that states none


class PictureEncoder:
    def __init__(self, model: str, device: torch.device) -> None:
        try:
            from transformers import AutoModel
            from transformers.image_processing_base import ImageProcessingMixin
            from transformers.utils import logging
        except ImportError as error:
            raise StrataError(
                'The encoder needs transformers; run pip install ".[encoder]" in Strata\'s folder.'
            ) from error
        logging.set_verbosity_error()  # it would list the unused weights of a classifier
        logging.disable_progress_bar()
        name = str(folder) if (folder := Path(model).expanduser()).is_dir() else model
        try:
            self._network = AutoModel.from_pretrained(
                name, trust_remote_code=False, use_safetensors=True, dtype=torch.float32
            )
        except (OSError, ValueError, ImportError) as error:
            raise StrataError(
                f"The model {model!r} cannot be used ({str(error).splitlines()[0][:300]}); name one that "
                "transformers knows, with weights in safetensors. A model's own code and pickled weights are never run."
            ) from error
        self._network = getattr(self._network, "vision_model", self._network).to(device).eval()
        taken = inspect.signature(self._network.forward).parameters
        if "pixel_values" not in taken:
            raise StrataError(f"The model {model!r} takes no pictures; name a vision model.")
        self._options = {"interpolate_pos_encoding": True} if "interpolate_pos_encoding" in taken else {}
        stated: dict[str, Any] = {}
        with suppress(OSError):
            stated = ImageProcessingMixin.get_image_processor_dict(name)[0]
        self._mean, self._spread = (
            torch.tensor(stated.get(key, usual), device=device) for key, usual in IMAGENET.items()
        )

    @torch.no_grad()
    def __call__(self, tiles: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """From tiles × rows × columns × RGB: the mean activations of the middle layer, and of the last."""
        pixels = (torch.tensor(tiles, device=self._mean.device) / 255 - self._mean) / self._spread
        layers = self._network(
            pixel_values=pixels.permute(0, 3, 1, 2), output_hidden_states=True, **self._options
        ).hidden_states
        middle, last = (
            (layer.mean(dim=(2, 3)) if layer.ndim == 4 else layer.mean(dim=1)).cpu().numpy()
            for layer in (layers[len(layers) // 2], layers[-1])
        )
        return middle, last
