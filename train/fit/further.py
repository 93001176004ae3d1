"""Teaches a model further. Weight decay draws the network back to the model's own, so it keeps its calibration.

Classes whose recordings are not at hand are rehearsed: other sounds are moved, step by step, until the model takes
them for each class, and the new network learns what the old one believed of those.
"""

from dataclasses import replace

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from pondear.node_runtime.model.file import Model
from pondear.train.features.corpus import FeatureSet
from pondear.train.features.examples import Examples, Source
from pondear.train.fit import fitting, training_set
from pondear.train.fit.descent import fit_network
from pondear.train.fit.folds import Indices
from pondear.train.fit.losses import PRESENT_WEIGHT
from pondear.train.fit.network import FloatNetwork, Floats
from pondear.train.fit.quantise import RANGE_SAMPLE, dequantise, quantise
from pondear.train.fit.thresholds import LEAST_THRESHOLD
from pondear.train.fit.verdicts import CHECKED_WEIGHT

_LEARNING_RATE = 0.005
_DECAY, _DECAY_REHEARSED = 3.0, 6.0  # after a round of verdicts; it falls to half with four times as many
_ROUND = 60
_NEW_CLASS_LOGIT = -4.0
# A new class begins as a regression on this many rows, of which its own are this share, with this penalty.
_REGRESSED_ROWS, _OWN_SHARE, _PENALTY = 4000, 0.1, 0.001
_ROWS_PER_CLASS, _MOST_ROWS = 300, 10_000
_MOVES, _LONGEST_MOVE = 12, 1.5  # in deviations of the sounds that are moved
_GOALS = (-1.0, 5.0)  # the logits to which they are moved
_UNLIKE = -2.0  # a site's sound with a higher logit may be a look-alike, which must not be rehearsed
_RULED_OUT = 0.15  # the most that is believed of a class that nobody has heard, where it is absent
_RESTORED = 0.5  # of what rehearsed calls lose; real calls lose about half as much


def teach_further(start: Model, feature_set: FeatureSet, verdicts: int, rng: np.random.Generator) -> Model:
    """Fits the model to a feature set with examples from this many verdicts. Its labels may be more."""
    labels, own, wildlife = feature_set.labels, feature_set.examples, feature_set.wildlife
    places, items = [labels.index(label) for label in start.labels], np.arange(len(feature_set.items.label))
    earlier = _widened(dequantise(start), places, len(labels))
    rehearsed = np.setdiff1d(places, [*feature_set.items.label, feature_set.background])
    unconfirmed = np.setdiff1d(
        rehearsed, np.flatnonzero(own.probability[own.source == Source.CHECKED].any(axis=0))
    )
    at_site, others = own.where(own.source == Source.SITE), own.where(own.source == Source.NUISANCE)
    if wildlife:
        others = Examples.of_background(wildlife.features, len(labels), Source.WILDLIFE)
    if len(rehearsed):
        feature_set = feature_set.with_examples(_rehearsal(earlier, rehearsed, others, rng))
    if len(unconfirmed) and len(at_site.source):
        feature_set = feature_set.with_examples(_rehearsal(earlier, unconfirmed, at_site, rng))

    sample = rng.permutation(feature_set.examples.features[feature_set.examples.source != Source.NUISANCE])
    sample = sample[:RANGE_SAMPLE]
    examples = _keep_unconfirmed(training_set.gather(feature_set, sample, rng), earlier, unconfirmed)
    foreign = np.zeros(0, bool)
    if wildlife:
        foreign = ~fitting.own_species(wildlife, earlier.scores(wildlife.features), feature_set)
    frequency = training_set.frequencies(feature_set, examples, training_set.TrainingPart(items, foreign))
    for label in np.setdiff1d(np.arange(len(labels)), places):
        earlier = _with_new_class(earlier, label, examples, frequency, rng)
    usual = fitting.schedule(feature_set, len(items))
    decay = _DECAY_REHEARSED if len(rehearsed) else _DECAY
    decay *= np.clip(_ROUND / max(verdicts, 1), 0.25, 1) ** 0.5
    plan = replace(usual, steps=usual.steps * 2 // 3, learning_rate=_LEARNING_RATE, weight_decay=float(decay))
    network = _restore_biases(
        fit_network(examples, frequency, plan, rng, earlier), earlier, examples, unconfirmed
    )

    quantised, thresholds = quantise(network, sample), np.full(len(labels), LEAST_THRESHOLD)
    thresholds[places] = start.decision.thresholds
    decision = replace(start.decision, thresholds=tuple(thresholds.tolist()), offsets=(0,) * len(labels))
    decision = fitting.calibrated_decision(decision, quantised, 1.0)
    return Model(labels, start.front_end, quantised.network, quantised.scaling, decision)


def _widened(network: FloatNetwork, places: list[int], count: int) -> FloatNetwork:
    """Widens a network to `count` outputs, with its own at `places`. The new ones say no to everything."""
    w2, b2 = np.zeros((len(network.w2), count), np.float32), np.full(count, _NEW_CLASS_LOGIT, np.float32)
    w2[:, places], b2[places] = network.w2, network.b2
    return network._replace(w2=w2, b2=b2)


def _with_new_class(
    network: FloatNetwork, label: int, examples: Examples, frequency: Floats, rng: np.random.Generator
) -> FloatNetwork:
    """Starts a class by logistic regression on the hidden layer. Weight decay would otherwise draw it to silence."""
    met, present = frequency * (examples.weight[:, label] > 0), examples.probability[:, label] == 1
    if not met[present].any():
        return network
    share = np.where(present, _OWN_SHARE / met[present].sum(), (1 - _OWN_SHARE) / met[~present].sum()) * met
    rows = rng.choice(len(share), _REGRESSED_ROWS, p=share / share.sum())
    hidden, truth = network.hidden(examples.features[rows]), present[rows]

    def loss(values: Floats) -> tuple[float, Floats]:
        weights, logits = values[:-1], hidden @ values[:-1] + values[-1]
        error = (expit(logits) - truth) / len(rows)
        cross_entropy = (np.logaddexp(0, logits) - truth * logits).mean() + _PENALTY * weights @ weights / 2
        return float(cross_entropy), np.append(error @ hidden + _PENALTY * weights, error.sum())

    values = minimize(loss, np.zeros(hidden.shape[1] + 1), jac=True, method="L-BFGS-B").x
    w2, b2 = network.w2.copy(), np.array(network.b2)
    w2[:, label], b2[label] = values[:-1], values[-1]
    return network._replace(w2=w2, b2=b2)


def _neutral_targets(logits: Floats) -> Floats:
    """Returns the targets that leave these logits as they are. They lie under the beliefs, as the loss is biased."""
    return np.asarray(expit(logits - np.log(PRESENT_WEIGHT)), np.float32)


def _rehearsal(
    network: FloatNetwork, classes: Indices, sounds: Examples, rng: np.random.Generator
) -> Examples:
    """Makes examples that the network takes for each class. They also teach what `sounds` is known to lack."""
    target = np.resize(classes, min(_ROWS_PER_CLASS * len(classes), _MOST_ROWS))
    drawn = sounds.where(rng.integers(len(sounds.source), size=len(target)))
    rows, is_target = drawn.features.astype(np.float32), np.arange(drawn.weight.shape[1]) == target[:, None]
    known = is_target | (drawn.weight > 0) & (drawn.probability == 0)
    at_site = drawn.source == Source.SITE
    known[at_site] &= (network.scores(rows)[is_target] < _UNLIKE)[at_site, None]
    known[~at_site] = True
    moved = _moved(network, rows, target, rng.uniform(*_GOALS, len(target)).astype(np.float32))
    features = moved.clip(-32767, 32767).astype(np.int16)
    return Examples.of(
        features, _neutral_targets(network.scores(features)), Source.REHEARSED, weight=CHECKED_WEIGHT * known
    )


def _moved(network: FloatNetwork, rows: Floats, target: Indices, goal: Floats) -> Floats:
    """Moves each row until its target's logit is at its goal, along the ways in which the rows vary."""
    by_feature = np.asarray(network.w1.T / network.spread, np.float32)  # [hidden, features]
    natural = by_feature @ np.cov(rows.T, dtype=np.float32)
    outgoing, own = network.w2.T[target], np.asarray(network.b2)[target]
    for _ in range(_MOVES):
        hidden = network.hidden(rows)
        by_hidden = outgoing * (hidden > 0)
        direction = by_hidden @ natural
        slope = np.sqrt((direction @ by_feature.T * by_hidden).sum(axis=1).clip(1e-9))
        short = goal - (hidden * outgoing).sum(axis=1) - own
        rows = rows + direction * ((short / slope).clip(-_LONGEST_MOVE, _LONGEST_MOVE) / slope)[:, None]
    return rows


def _keep_unconfirmed(examples: Examples, earlier: FloatNetwork, unconfirmed: Indices) -> Examples:
    """Sets the targets of unconfirmed classes near their earlier beliefs, or absences would silence them."""
    probability, real = examples.probability.copy(), np.flatnonzero(examples.source != Source.REHEARSED)
    if len(unconfirmed):
        kept = _neutral_targets(earlier.scores(examples.features[real])[:, unconfirmed])
        probability[np.ix_(real, unconfirmed)] = np.minimum(kept, _RULED_OUT)
    return examples._replace(probability=probability)


def _restore_biases(
    network: FloatNetwork, earlier: FloatNetwork, examples: Examples, unconfirmed: Indices
) -> FloatNetwork:
    """Moves the bias of each class that nobody has heard, back towards where its calls scored before."""
    rehearsed, b2 = examples.where(examples.source == Source.REHEARSED), np.array(network.b2)
    before, after = earlier.scores(rehearsed.features), network.scores(rehearsed.features)
    for label in unconfirmed:
        if (calls := (before[:, label] > 0) & (rehearsed.weight[:, label] > 0)).any():
            b2[label] += _RESTORED * (before - after)[calls, label].mean()
    return network._replace(b2=b2)
