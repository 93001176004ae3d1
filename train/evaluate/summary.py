"""An evaluation's figures as text for a terminal."""

from collections.abc import Iterator
from typing import Any

from pondear.train.evaluate import learning_curve
from pondear.train.options import Split

# The figures that are shares, in the order in which they are shown.
TITLES = {
    "alone": "found alone",
    "pairs": "found in pairs",
    "trios": "found in trios",
    "chorus": "found in a dense chorus",
    "faint": "found when faint",
    "named_right": "right names in mixtures",
    "left_out": "unknown sounds misnamed",
    "false_labels_per_hour": "false labels an hour",
    "precision": "labels that are right",
    "recall": "items that get their label",
    "accuracy": "forced-choice accuracy",
}
_WIDTH = max(map(len, TITLES.values()))


def explanations(field: dict[str, Any]) -> dict[str, str]:
    """Says what each of the field's shares was measured on."""
    noise = "your held-out background" if field["noise"] == "background" else field["noise"]
    return {
        "alone": "as recorded, up to 20 s",
        "pairs": "synthetic: beside one other, equally loud",
        "trios": "synthetic: beside two others, equally loud",
        "chorus": "synthetic: twelve callers",
        "faint": f"synthetic: as loud as {noise}",
        "named_right": "of those given in the pairs and trios",
        "left_out": "wrong names, given to classes left out of training",
    }


def _line(title: str, text: str) -> str:
    return f"  {title:{_WIDTH}} {text}"


def headline(scores: dict[str, Any]) -> list[str]:
    """Formats the figures that predict the field, and then the forced choice."""
    if "accuracy" not in scores:
        return ["All the data is one recording or group, so nothing can be held out and there is no score."]
    return [_opening(scores), *_field(scores["field"]), *_false_labels(scores), *_on_items(scores)]


def _opening(scores: dict[str, Any]) -> str:
    items = f"{scores['items']:,} items"
    if scores["split"] is None:
        return f"Model {scores['model']} on this data, in int8 ({items}; brackets hold 95% intervals):"
    held_out = "unheard recordings" if scores["split"] == Split.GROUP else "random folds"
    folds = f"{scores['repeats']} × {scores['folds']} folds"
    return f"On {held_out}, in int8 ({items}, {folds}; brackets hold 95% intervals):"


def _field(field: dict[str, Any] | None) -> Iterator[str]:
    if not field:
        return
    for key, explanation in explanations(field).items():
        if figure := field[key]:
            low, high = figure["interval"]
            interval = f"({100 * low:.0f} to {100 * high:.0f})"
            yield _line(TITLES[key], f"{figure['share']:4.0%} {interval:12} {explanation}")


def _false_labels(scores: dict[str, Any]) -> Iterator[str]:
    def line(rate: float, interval: list[float], hours: float, sound: str) -> str:
        text = f"{rate:.1f} an hour ({interval[0]:.1f} to {interval[1]:.1f}), in {60 * hours:,.1f} min of {sound}"
        return _line("false labels", text)

    if wildlife := scores["field"] and scores["field"]["wildlife"]:
        for rate, sound in (wildlife, "unheard wildlife"), (wildlife["birds"], "its birds alone"):
            if rate:
                yield line(rate["labels_per_hour"], rate["interval"], rate["hours"], sound)
    if (rate := scores["false_labels_per_hour"]) is not None:
        yield line(rate, scores["false_labels_interval"], scores["background_hours"], "background")


def _on_items(scores: dict[str, Any]) -> Iterator[str]:
    text = f"{scores['transmitted']:,} labels"
    if scores["precision"] is not None and scores["transmitted"]:
        text += f", {scores['precision']:.1%} of them right"
    if scores["recall"] is not None:
        yield _line("transmitted", f"{text}; {scores['recall']:.1%} of items got their own")
    if scores["average_precision"] is not None:
        yield _line("average precision", f"{scores['average_precision']:.1%}, the mean over classes")
    if scores["accuracy"] is not None:
        low, high = scores["accuracy_interval"]
        text = f"{scores['accuracy']:.1%} ({100 * low:.1f} to {100 * high:.1f}); macro F1 {scores['macro_f1']:.1%}"
        if scores["float_accuracy"] is not None:
            text += f"; {scores['float_accuracy']:.1%} in float"
        yield _line(TITLES["accuracy"], text)


def tables(scores: dict[str, Any]) -> list[str]:
    """Formats each class's scores, and the confusion matrix if there was a choice."""
    width = max(len("class"), *map(len, scores["labels"]))
    return [*_classes(scores, width), *(_confusions(scores, width) if scores["accuracy"] is not None else ())]


def _class_cells(figures: dict[str, Any]) -> dict[str, str]:
    def percent(share: float | None) -> str:
        return "-" if share is None else f"{share:.0%}"

    false_labels = figures["false_labels_per_hour"]
    return {
        "items": f"{figures['items']:,}",
        "groups": f"{figures['groups']:,}",
        **{scene: percent(figures["found"].get(scene)) for scene in ("alone", "pairs", "trios")},
        "false/h": "-" if false_labels is None else f"{false_labels:.1f}",
        "labels": f"{figures['transmitted']:,.0f}",
        "right": percent(figures["transmitted_precision"] if figures["transmitted"] else None),
        "precision": percent(figures["precision"]),
        "recall": percent(figures["recall"]),
        "F": percent(figures["f1"]),
    }


def _classes(scores: dict[str, Any], width: int) -> Iterator[str]:
    rows = {label: _class_cells(figures) for label, figures in scores["classes"].items()}
    measured = [name for name in next(iter(rows.values())) if any(row[name] != "-" for row in rows.values())]
    widths = {name: 2 + max(len(name), *(len(row[name]) for row in rows.values())) for name in measured}
    yield ""
    if scores["accuracy"] is not None:
        yield "By class. Precision, recall and F are of the forced choice; the rest is what a node would transmit."
    yield f"    {'class':{width}}" + "".join(f"{name:>{size}}" for name, size in widths.items())
    for number, (label, row) in enumerate(rows.items(), 1):
        yield f"{number:3} {label:{width}}" + "".join(f"{row[name]:>{size}}" for name, size in widths.items())


def _confusions(scores: dict[str, Any], width: int) -> Iterator[str]:
    rows = [[*row, missed] for row, missed in zip(scores["confusion"], scores["no_event"], strict=True)]
    cell = 1 + max(2, len(str(len(rows))), len(str(max(map(max, rows)))))
    yield ""
    yield "Confusions: a row for each true class, a column for each chosen one, and - for no event."
    yield " " * (4 + width) + "".join(f"{head:>{cell}}" for head in [*range(1, len(rows) + 1), "-"])
    for number, (label, row) in enumerate(zip(scores["labels"], rows, strict=True), 1):
        yield f"{number:3} {label:{width}}" + "".join(f"{count or '.':>{cell}}" for count in row)


def remarks(scores: dict[str, Any]) -> list[str]:
    lines = [*scores.get("notes", ()), *scores["advice"]]
    if curve := scores.get("learning_curve"):
        lines.append(learning_curve.describe(curve))
    return ["", *lines] if lines else []


def difference_cells(key: str, figure: dict[str, Any]) -> tuple[str, str, str, str, str]:
    """Formats a paired difference: each model's figure, the difference, its interval, and what that shows."""
    is_rate = key == "false_labels_per_hour"
    scale, unit = (1, "") if is_rate else (100, "%")
    first, second = (f"{scale * figure[model]:.1f}{unit}" for model in ("first", "second"))
    difference = f"{scale * figure['difference']:+.1f}"
    if not figure["interval"]:
        return first, second, difference, "", "too few recordings to tell"
    low, high = figure["interval"]
    verdict = "no clear difference"
    if low > 0 or high < 0:
        lower_is_better = is_rate or key == "left_out"
        verdict = "the second is better" if (high < 0) == lower_is_better else "the first is better"
    return first, second, difference, f"{scale * low:+.1f} to {scale * high:+.1f}", verdict


def comparison(compared: dict[str, Any]) -> list[str]:
    first, second = (scores["model"] for scores in compared["models"])
    row = "  {:{width}} {:>7} {:>7} {:>11}  {:18} {}"
    lines = [
        f"Model {first} (first) and model {second} (second) on the same data, in int8. Mixtures are synthetic.",
        row.format("", "first", "second", "difference", "95% interval", "", width=_WIDTH).rstrip(),
    ]
    for key, figure in compared["difference"].items():
        lines.append(row.format(TITLES[key], *difference_cells(key, figure), width=_WIDTH))
    return lines
