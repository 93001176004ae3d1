"""Feature sets for learning from a survey, whose examples are stored features with no audio."""

from dataclasses import replace

import numpy as np

from pondear.node_runtime.model.binding import feature_count
from pondear.train.features import wildlife
from pondear.train.features.corpus import EventTable, FeatureSet, Items, nuisances
from pondear.train.features.settings import Settings


def without_recordings(labels: tuple[str, ...], chosen: Settings, seed: int = 0) -> FeatureSet:
    """Makes a feature set of only the nuisances and the built-in wildlife. `labels` ends with background."""
    front_end, none = chosen.front_end, np.zeros(0, np.intp)
    items = Items(none, none, none, none, np.zeros((0, 2)), np.zeros(0, bool))
    events = EventTable.of_rows(np.zeros((0, feature_count(front_end)), np.int16))
    examples = nuisances(front_end, len(labels), seed)
    return FeatureSet(labels, items, chosen, events, examples, wildlife=wildlife.load(front_end, labels))


def with_labels(feature_set: FeatureSet, labels: tuple[str, ...]) -> FeatureSet:
    """Extends a feature set to more labels. The new ones are absent wherever background is known."""
    if labels == feature_set.labels:
        return feature_set
    front_end = feature_set.front_end
    places, own = np.array([labels.index(label) for label in feature_set.labels]), feature_set.examples
    probability = np.zeros((len(own.source), len(labels)), np.float32)
    weight = probability + own.weight[:, -1:].clip(max=1)
    probability[:, places], weight[:, places] = own.probability, own.weight
    return replace(
        feature_set,
        labels=labels,
        items=feature_set.items._replace(label=places[feature_set.items.label]),
        examples=own._replace(probability=probability, weight=weight),
        wildlife=wildlife.load(front_end, labels) if front_end and feature_set.wildlife else None,
    )
