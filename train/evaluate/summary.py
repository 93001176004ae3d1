"""An evaluation's figures as text for a terminal."""

from typing import Any

from pondear.train.options import Split


def headline(scores: dict[str, Any]) -> list[str]:
    if "accuracy" not in scores:
        return ["All the data is one recording or group, so nothing can be held out and there is no score."]
    low, high = scores["accuracy_interval"]
    held_out = "unheard recordings" if scores["split"] == Split.GROUP else "random folds"
    lines = [
        f"On {held_out}, in int8 ({scores['items']:,} items, {scores['repeats']} × {scores['folds']} folds):",
        f"  accuracy     {scores['accuracy']:.1%} (95% interval {low:.1%} to {high:.1%}; "
        f"{scores['float_accuracy']:.1%} in float)",
        f"  macro F1     {scores['macro_f1']:.1%}",
        f"  transmitted  {scores['transmitted']:,} labels, {scores['precision']:.1%} of them right; "
        f"{scores['recall']:.1%} of items got their own",
    ]
    if scores["false_labels_per_hour"] is not None:
        minutes = 60 * scores["background_hours"]
        lines.append(
            f"  false labels {scores['false_labels_per_hour']:.1f} an hour, in {minutes:.1f} min of background"
        )
    return lines


def tables(scores: dict[str, Any]) -> list[str]:
    """Each class's scores, and the confusion matrix."""
    width = max(len("class"), *map(len, scores["labels"]))
    lines = ["", f"    {'class':{width}}  items  groups  precision  recall      F"]
    for number, (label, of) in enumerate(scores["classes"].items(), 1):
        figures = (
            f"{of['items']:6} {of['groups']:7} {of['precision']:10.1%} {of['recall']:7.1%} {of['f1']:6.1%}"
        )
        lines.append(f"{number:3} {label:{width}} {figures}")
    rows = [[*row, missed] for row, missed in zip(scores["confusion"], scores["no_event"], strict=True)]
    cell = 1 + max(2, len(str(len(rows))), len(str(max(map(max, rows)))))
    lines += ["", "Confusions: a row for each true class, a column for each chosen one, and - for no event."]
    lines.append(" " * (4 + width) + "".join(f"{head:>{cell}}" for head in [*range(1, len(rows) + 1), "-"]))
    for number, (label, row) in enumerate(zip(scores["labels"], rows, strict=True), 1):
        lines.append(f"{number:3} {label:{width}}" + "".join(f"{count or '.':>{cell}}" for count in row))
    return lines


def remarks(scores: dict[str, Any]) -> list[str]:
    lines = [*scores.get("notes", ()), *scores["advice"]]
    return ["", *lines] if lines else []
