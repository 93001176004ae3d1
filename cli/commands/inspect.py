"""`pondear inspect`"""

import json

from pondear.commands import options
from pondear.recordings.labels.records import MIN_CONFIDENCE


def command(
    data: options.Data,
    label: options.Label = None,
    group: options.Group = None,
    background: options.Background = None,
    complete: options.Complete = False,
    min_confidence: options.MinConfidence = MIN_CONFIDENCE,
    channel: options.Channel = None,
    as_json: options.AsJson = False,
) -> None:
    """Show what is understood of labelled data, before any training."""
    from pondear.train.inspection import as_text, inspect

    found = inspect(
        data,
        label=label,
        group=group,
        background=background or (),
        complete=complete,
        min_confidence=min_confidence,
        channel=channel,
    )
    print(json.dumps(found, indent=2) if as_json else as_text(found))
