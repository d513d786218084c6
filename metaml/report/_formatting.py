"""Format numbers and names for display."""

import math

from metaml._core.trials import Params, Trial

MAX_NAME_LENGTH = 60
MAX_CAUSE_LENGTH = 300
MISSING = "–"


def format_number(value: float) -> str:
    """Keep trailing zeros, so that the digits of a table column align."""
    if math.isnan(value):
        return MISSING
    if 1000 <= abs(value) < 1e15:
        return f"{value:,.0f}"
    return f"{value:#.4g}" if value else "0"


def count_decimals(magnitude: float, significant_digits: int) -> int:
    """Return the decimal places that show `significant_digits` of a positive `magnitude`."""
    return max(0, significant_digits - 1 - math.floor(math.log10(magnitude)))


def format_percent(fraction: float) -> str:
    return MISSING if math.isnan(fraction) else f"{fraction:.1%}"


def format_count(count: float, noun: str) -> str:
    return f"{count:,.0f} {noun}{'' if count == 1 else 's'}"


def truncate_text(value: object, max_length: int = MAX_NAME_LENGTH) -> str:
    """Remove the middle, since long names often differ only in their suffix."""
    text, suffix_length = str(value), (max_length - 1) // 3
    if len(text) <= max_length:
        return text
    return f"{text[: max_length - 1 - suffix_length]}…{text[-suffix_length:]}"


def format_trial_name(trial: Trial) -> str:
    return f"#{trial.number} {truncate_text(trial.candidate.learner)}"


def format_params(params: Params) -> str:
    return ", ".join(
        f"{truncate_text(name)} = "
        + (f"{value:.4g}" if isinstance(value, float) else truncate_text(value))
        for name, value in params.items()
    )
