"""Scores as tables with their notes, which the terminal and the HTML reports both show."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

Summary = Mapping[str, Any]  # as Evaluation.summary() returns it

STAND_IN_NOTICE = "STAND-IN: these lines are synthetic, so the scores say nothing about real handwriting."
TOKENISED_NOTE = "Tokenised: against lines.txt, which sets punctuation apart. Papers differ in which they use."


@dataclass(frozen=True)
class Table:
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    notes: Sequence[str]
    stand_in: bool

    def __str__(self) -> str:
        widths = [max(map(len, column)) for column in zip(self.header, *self.rows, strict=True)]
        rows = [self.header, ["-" * width for width in widths], *self.rows]
        lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
        return "\n".join([*lines, *self.notes, *[STAND_IN_NOTICE] * self.stand_in])


def score_table(scores: Sequence[tuple[str, Summary]]) -> Table:
    """Tabulate named models' scores on one dataset."""
    first = scores[0][1]
    header = ["Model", "Split", "Lines", "Decoding", "CER %", "WER %"]
    notes = [convention_note(first), f"In brackets: 95% interval, resampled by {first['grouped_by']}."]
    if "line_recall" in first:
        notes += _layout_notes(first)
    elif first["whole_pages"]:
        notes.append("A page's whole reading is scored against its whole text, with line breaks counted as spaces.")
    if any(summary["cer_interval"] is None for _, summary in scores):
        notes.append(f"A single {first['grouped_by']} gives no interval.")
    rows = [
        [name, summary["split"] or "all", f"{summary['lines']:,}", _decoding(summary), *_rates(summary)]
        for name, summary in scores
    ]
    if all(summary["tokenised"] for _, summary in scores):
        header += ["Tokenised CER", "WER"]
        for row, (_, summary) in zip(rows, scores, strict=True):
            row += [f"{summary['tokenised'][rate]:.2f}" for rate in ("cer", "wer")]
        notes.append(TOKENISED_NOTE)
    return Table(header, rows, notes, first["stand_in"])


def _layout_notes(summary: Summary) -> list[str]:
    return [
        f"On the given lines the CER is {summary['given_lines_cer']:.2f}, so the layout adds "
        f"{summary['layout_cer']:.2f} points. Only what lies in transcribed regions is counted.",
        f"Lines: recall {summary['line_recall']:.3f}, precision {summary['line_precision']:.3f} "
        f"({summary['missed_lines']:,} missed, {summary['false_lines']:,} found that are not given).",
    ]


def fewshot_table(study: Mapping[str, Any]) -> Table:
    """Tabulate what fewshot.run_study returns."""
    columns = fewshot_curves(study)
    group = study["grouped_by"]
    spans = group != "line"
    rows = [
        [
            f"{size['lines']:,}",
            *[span(size["groups"])] * spans,
            *(_mean(curve[size["lines"]]) if size["lines"] in curve else "-" for curve in columns.values()),
        ]
        for size in study["sizes"]
    ]
    header = ["Labels", *[f"{group.capitalize()}s"] * spans]
    header += [f"{arm.capitalize()}, {decoding}" for arm, decoding in columns]
    lm_note = "Each run's language model (LM) learns from its labels too; greedy decoding shows the network alone."
    spread = (
        f"Mean ± standard deviation over {study['repeats']} subsets."
        if study["repeats"] > 1
        else "One subset of each size."
    )
    notes = [
        f"CER % on {study['scored_lines']:,} {study['split']} lines. {spread}",
        *[lm_note] * (("scratch", "with LM") in columns),
        convention_note(study),
    ]
    return Table(header, rows, notes, study["stand_in"])


def fewshot_curves(study: Mapping[str, Any]) -> dict[tuple[str, str], dict[int, Summary]]:
    """Return each arm's and decoding's scores by size. A model with no language model has only a greedy one."""
    curves = {
        (arm, name): {
            size["lines"]: size[arm][decoding]
            for size in study["sizes"]
            if arm in size and (decoding == "greedy" or size[arm][decoding]["language_model"])
        }
        for decoding, name in (("greedy", "greedy"), ("default", "with LM"))
        for arm in ("pretrained", "scratch")
    }
    return {key: curve for key, curve in curves.items() if curve}


def convention_note(summary: Summary) -> str:
    return f"Convention: {summary['convention'].rstrip('.')}."


def _decoding(summary: Summary) -> str:
    return "with language model" if summary["language_model"] else "greedy"


def _rates(summary: Summary) -> list[str]:
    cells = []
    for rate in ("cer", "wer"):
        interval = summary[f"{rate}_interval"]
        cells.append(f"{summary[rate]:.2f}" + (f" [{interval[0]:.1f}, {interval[1]:.1f}]" if interval else ""))
    return cells


def _mean(result: Summary) -> str:
    return f"{result['cer']:.2f}" + ("" if result["cer_spread"] is None else f" ± {result['cer_spread']:.2f}")


def span(values: Sequence[float]) -> str:
    return "-".join(dict.fromkeys(f"{value:,.0f}" for value in (min(values), max(values)))) if values else "-"
