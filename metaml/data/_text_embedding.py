"""Static token embeddings in model2vec format, stored in the model as plain data."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from metaml._core.pickling import PicklableRecord


@dataclass(frozen=True)
class StaticEmbedding(PicklableRecord):
    """The mean of a text's token vectors, with unit L2 norm."""

    tokenizer_json: np.ndarray  # UTF-8 bytes
    vectors: np.ndarray  # int8
    token_weights: np.ndarray | None
    token_mapping: np.ndarray | None

    @cached_property
    def _model(self) -> Any:
        model_class = _import_static_model()
        from tokenizers import Tokenizer

        return model_class(
            self.vectors,
            Tokenizer.from_buffer(self.tokenizer_json.tobytes()),
            normalize=True,
            weights=self.token_weights,
            token_mapping=self.token_mapping,
            max_length=None,
        )

    def transform(self, texts: Sequence[str]) -> np.ndarray:
        # The tokenizer rejects lone surrogates.
        valid_texts = [text.encode(errors="replace").decode() for text in texts]
        return self._model.encode(valid_texts).astype(np.float32, copy=False)


def load_static_embedding(name: str | os.PathLike[str]) -> StaticEmbedding:
    """Load a model from a directory, from the Hugging Face cache, or else from the hub."""
    model_class = _import_static_model()
    try:
        model = model_class.from_pretrained(name, quantize_to="int8", force_download=False)
    except Exception as error:  # the hub client, safetensors and tokenizers share no base class
        raise ValueError(
            f"text_encoder={os.fspath(name)!r} could not be loaded: {error} Pass the directory or "
            "hub name of a model in model2vec format, such as 'minishlab/potion-base-8M'."
        ) from error
    tokenizer_json = np.frombuffer(model.tokenizer.to_str().encode(), dtype=np.uint8)
    return StaticEmbedding(tokenizer_json, model.embedding, model.weights, model.token_mapping)


def _import_static_model() -> Any:
    try:
        from model2vec import StaticModel
    except ImportError as error:
        raise ImportError(
            "text_encoder, and a model that was fitted with it, need the model2vec package. "
            'In metaml\'s directory, run: pip install ".[text]"'
        ) from error
    return StaticModel
