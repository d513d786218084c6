"""The constants, outside the recipe, on which the predictions of a fitted network depend."""

from dataclasses import dataclass


@dataclass(frozen=True)
class NetworkConstants:
    """Stored with each fitted network, so that a change of a default cannot alter a saved model."""

    # With more numeric columns, embeddings dominate the step time and increase the variance.
    max_embedded_columns: int = 100
    # A piecewise linear embedding ignores narrower bins.
    min_bin_width: float = 1e-4

    # The learning rate multipliers determine the order of the parameters in the stored weights.
    # A layer with more than `max_full_rate_inputs` inputs learns more slowly, so that one learning
    # rate suits any number of columns.
    max_full_rate_inputs: int = 128
    # The output weights start at zero, which blocks all other gradients until they have grown.
    output_rate_multiplier: float = 2.0

    # Along a longer axis, convolution uses a stride of 2 to limit the size of the feature maps.
    max_unstrided_length: int = 16
    units_per_channel: int = 8
    min_channel_count: int = 8

    normalization_epsilon: float = 1e-5
    # exp(-30) is negligible, and its products do not become denormal, which is slow.
    min_elu_exponent: float = -30.0
    # Relative to the largest logit of a row. It keeps every predicted probability positive.
    min_logit: float = -60.0


DEFAULT_CONSTANTS = NetworkConstants()
