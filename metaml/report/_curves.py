"""The learning curve section: a panel for each trial, with its stopping point and forecast."""

import math
from dataclasses import replace
from xml.etree.ElementTree import Element

import numpy as np

from metaml._core.trials import Trial
from metaml.objectives.regression import RegressionObjective
from metaml.report._charts import Axis, Plot, Point, create_legend
from metaml.report._formatting import (
    MAX_CAUSE_LENGTH,
    format_number,
    format_trial_name,
    truncate_text,
)
from metaml.report._leaderboard import rank_trials
from metaml.report._markup import create_collapsible, create_element, create_note
from metaml.results import FitResult

VISIBLE_CURVE_COUNT, MAX_CURVE_COUNT = 6, 48
MAX_POINT_COUNT = 120


def build_curves_section(result: FitResult) -> list[Element]:
    trials = [trial for trial in rank_trials(result.trials) if len(_list_finite_points(trial)) > 1]
    if not trials:
        return [create_note("No trial trained iteratively, so there is no learning curve.")]
    best_loss = min(map(_find_min_loss, trials))
    loss_name, loss_description = _describe_loss(result)
    panels = [
        _create_panel(trial, best_loss, loss_name) for trial in _select_displayed_trials(trials)
    ]
    legend_labels = {
        "solid": f"validation {loss_name}",
        "dashed": "minimum loss of all curves",
        "stop": "early stop",
        "forecast": "forecast at the stop",
    }
    elements = [
        create_note(
            f"{loss_description} on the first fold's validation rows before calibration, for the "
            "best trials and for those stopped early. Lower is better, and each plot has its own "
            "scale."
        ),
        create_legend(legend_labels),
        create_element("div", "panels", *panels[:VISIBLE_CURVE_COUNT]),
    ]
    if collapsed := panels[VISIBLE_CURVE_COUNT:]:
        summary = f"{len(collapsed)} more of the {len(trials):,} curves"
        elements.append(create_collapsible(summary, create_element("div", "panels", *collapsed)))
    return elements


def _describe_loss(result: FitResult) -> tuple[str, str]:
    """Return the name of the loss that ranks checkpoints, and a description with its unit."""
    objective = result.objective
    if not isinstance(objective, RegressionObjective):
        return "log loss", "Log loss"
    name = "absolute error" if objective.loss == "absolute_error" else "squared error"
    target = "log(1 + y)" if objective.scaler.uses_log else "target"
    return name, f"Mean {name} of the standardized {target}"


def _select_displayed_trials(ranked_trials: list[Trial]) -> list[Trial]:
    """Interleave blocks of complete and stopped trials, since stopped trials rank last."""
    complete = [trial for trial in ranked_trials if trial.status == "complete"]
    stopped = [trial for trial in ranked_trials if trial.status != "complete"]
    stopped.sort(key=lambda trial: trial.forecast is None)
    indexed_trials = [*enumerate(complete), *enumerate(stopped)]
    indexed_trials.sort(key=lambda entry: entry[0] // (VISIBLE_CURVE_COUNT // 2))
    return [trial for _, trial in indexed_trials[:MAX_CURVE_COUNT]]


def _list_finite_points(trial: Trial) -> list[Point]:
    points = zip(trial.curve.steps, trial.curve.losses, strict=True)
    return [(step, loss) for step, loss in points if math.isfinite(loss)]


def _find_min_loss(trial: Trial) -> float:
    return min(loss for _, loss in _list_finite_points(trial))


def _create_panel(trial: Trial, best_loss: float, loss_name: str) -> Element:
    points = _list_finite_points(trial)
    last_step, last_loss = points[-1]
    forecast = math.nan if trial.forecast is None else trial.forecast
    x_axis = Axis.from_values("training steps", [last_step], start=0.0)
    y_axis = Axis.from_values(loss_name, [best_loss, forecast, *(loss for _, loss in points)])
    plot = Plot(replace(x_axis, has_integer_ticks=True), y_axis, max_tick_count=6)
    plot.add_line([(x_axis.low, best_loss), (x_axis.high, best_loss)], "dashed")
    plot.add_line([(x_axis.low, forecast), (x_axis.high, forecast)], "forecast")
    indices = np.linspace(0, len(points) - 1, min(len(points), MAX_POINT_COUNT)).round().astype(int)
    plot.add_line([points[index] for index in indices], "solid")
    if trial.status in ("stopped", "timeout") or trial.forecast is not None:
        plot.add_marker(points[-1], "stop", f"step {last_step:,}: {format_number(last_loss)}")

    loss_summary = f"Minimum {format_number(_find_min_loss(trial))}"
    if math.isfinite(forecast):
        loss_summary += f", forecast {format_number(forecast)}"
    notes = [create_note(loss_summary)]
    if trial.cause:
        notes.append(create_note(truncate_text(trial.cause, MAX_CAUSE_LENGTH)))
    name = create_element("b", "", format_trial_name(trial))
    status = create_element("span", trial.status, trial.status)
    caption = create_element("figcaption", "", name, " ", status)
    return create_element("figure", "", caption, plot.build_element(), *notes)
