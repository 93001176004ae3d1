"""Makes a model from some of a corpus's items: fitted, quantised and calibrated on those items alone."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pondear.node_runtime.errors import PondearError
from pondear.node_runtime.model.file import Decision, Model
from pondear.train.features.corpus import FeatureSet
from pondear.train.features.examples import NONE, Source
from pondear.train.features.wildlife import Wildlife
from pondear.train.fit import inner_folds, mislabelled, training_set, unmarked
from pondear.train.fit.calibrate import calibrate, class_offsets
from pondear.train.fit.descent import Schedule, fit_network
from pondear.train.fit.folds import Indices
from pondear.train.fit.network import FloatNetwork
from pondear.train.fit.quantise import BITS_Q8, RANGE_SAMPLE, Quantised, quantise
from pondear.train.fit.thresholds import choose_thresholds
from pondear.train.fit.training_set import TrainingPart
from pondear.train.options import Options

STICKINESS = 15  # after a certain label, the odds on the same class are 1 + this times their own
WINDOW_CARRY, CALL_CARRY = 64, 128  # the share of a class's score that comes from the last event, of 256
_MANY_CLASSES = 32


class Fitted(NamedTuple):
    model: Model
    network: FloatNetwork  # before quantising
    factor: float  # on its scores, for calibrated confidence


def fit(feature_set: FeatureSet, train: Indices, options: Options) -> Fitted:
    """Fits, quantises and calibrates a model on the items in `train`, and sets its thresholds."""
    learner = _Learner(feature_set, train, options.seed)
    label, wildlife, rng = feature_set.items.label, feature_set.wildlife, learner.rng
    seeks_unmarked = learner.plan.unmarked > 0 and len(feature_set.labels) > 2 and len(train) > 0
    gathered, suspected = learner.examples, np.zeros((len(label), len(feature_set.labels)), bool)
    if seeks_unmarked:
        lenient = learner.network(
            learner.whole, replace(learner.plan, steps=learner.plan.steps // 2, unmarked=0.5)
        )
        suspected = unmarked.suspected(feature_set, train, lenient)
        learner.examples = unmarked.ignore_suspected(gathered, label, suspected)

    inner = inner_folds.cross_fit(feature_set, learner.examples, train, learner.network, rng)
    if seeks_unmarked:
        suspected |= unmarked.masking(feature_set, inner.events)
        learner.examples = unmarked.ignore_suspected(gathered, label, suspected)
    if feature_set.independent:
        learner.examples = mislabelled.corrected(
            learner.examples, label, mislabelled.find(feature_set, inner)
        )
    foreign = learner.whole.wildlife
    if wildlife and inner.wildlife is not None:
        foreign = ~own_species(wildlife, inner.wildlife, feature_set)
    final = TrainingPart(train, foreign)
    network = learner.network(final)

    if network.b2 is not None:
        frequency = training_set.frequencies(feature_set, learner.examples, final)
        offsets = class_offsets(feature_set, learner.examples, frequency, inner)
        network, inner = network._replace(b2=network.b2 + offsets), inner.shifted(offsets)
    quantised = quantise(network, learner.sample)
    scaling = replace(quantised.scaling, columns=feature_set.columns)
    decision = _decision(feature_set, train, quantised)
    model = Model(feature_set.labels, feature_set.front_end, quantised.network, scaling, decision)
    factor = calibrate(model, feature_set, inner.events)

    unheard = None
    if wildlife and inner.wildlife is not None:
        clips = foreign & wildlife.as_recorded
        unheard = wildlife.only(clips), factor * inner.wildlife[clips[wildlife.clip]]
    calibrated = inner.events._replace(logits=factor * inner.events.logits)
    thresholds = choose_thresholds(model, feature_set, calibrated, unheard, options)
    decision = replace(calibrated_decision(decision, quantised, factor), thresholds=thresholds)
    return Fitted(replace(model, decision=decision), network, factor)


def fit_one(feature_set: FeatureSet, train: Indices, seed: int) -> FloatNetwork:
    """Fits one network, without the inner folds that calibrate it and check its labels."""
    learner = _Learner(feature_set, train, seed)
    return learner.network(learner.whole)


class _Learner:
    """Fits networks to parts of one training set."""

    def __init__(self, feature_set: FeatureSet, train: Indices, seed: int) -> None:
        self._feature_set, self.rng = feature_set, np.random.default_rng(seed)
        own, wildlife = feature_set.examples, feature_set.wildlife
        own = own.where(own.made_from(train))
        real = np.flatnonzero((own.item != NONE) | np.isin(own.source, [Source.SITE, Source.REHEARSED]))
        if not len(real):
            raise PondearError(
                "The gate found no sound in the training recordings. Check that they are not silent."
            )
        self.sample = own.features[self.rng.permutation(real)[:RANGE_SAMPLE]]
        self.examples = training_set.gather(replace(feature_set, examples=own), self.sample, self.rng)
        self.whole = TrainingPart(train, np.ones(len(wildlife.seconds) if wildlife else 0, bool))
        self.plan = schedule(feature_set, len(train))

    def network(self, part: TrainingPart, plan: Schedule | None = None) -> FloatNetwork:
        frequency = training_set.frequencies(self._feature_set, self.examples, part)
        if not frequency.any():  # an inner fold of nothing but silence
            frequency = training_set.frequencies(self._feature_set, self.examples, self.whole)
        return fit_network(self.examples, frequency, plan or self.plan, self.rng)


def schedule(feature_set: FeatureSet, items: int) -> Schedule:
    if feature_set.settings is None:
        steps = min(max(items, 400), 6000)
        return Schedule(steps, noise=0.2, weight_decay=120 / max(steps, 1200))
    if feature_set.independent:
        steps = min(max(40 * len(feature_set.labels) + items // 2, 600), 3000)
        usual = Schedule(steps, noise=0.2, batch=256, weight_decay=150 / steps, independent=True)
        if not feature_set.settings.preset.windowed:
            return replace(usual, dropout=0.15)
        chorus = replace(usual, dropout=0.25, input_dropout=0.15, unmarked=0.05)
        # Many classes need all of the neurons, and a larger batch for each class to be in it.
        return replace(chorus, dropout=0.1, batch=512) if len(feature_set.labels) > _MANY_CLASSES else chorus
    steps = min(max(3 * items // 2, 600), 3000)
    return Schedule(steps, noise=0.2, weight_decay=400 / steps)  # small data sets get more weight decay


def own_species(
    wildlife: Wildlife, logits: NDArray[np.floating], feature_set: FeatureSet
) -> NDArray[np.bool_]:
    """Marks the wildlife clips whose subject is probably one of the classes, under another name.

    A look-alike fools a network that has not heard it now and then. The same species does so most of the time.
    """
    over_background = logits if feature_set.independent else logits - logits.max(axis=1, keepdims=True)
    named = np.delete(over_background >= 0, feature_set.background, axis=1)
    subject, recorded = wildlife.subject[wildlife.clip], wildlife.as_recorded[wildlife.clip]
    counts = np.zeros((len(wildlife.subjects), named.shape[1]))
    np.add.at(counts, subject[recorded], named[recorded])
    events = np.bincount(subject[recorded], minlength=len(wildlife.subjects))
    return np.asarray(counts.max(axis=1) > events / 2 + 1)[wildlife.subject]


def _decision(feature_set: FeatureSet, train: Indices, quantised: Quantised) -> Decision:
    """Makes an uncalibrated decision rule. Evidence carries between calls only if they were marked in bouts."""
    classes, settings = len(feature_set.labels), feature_set.settings
    windowed = settings is not None and settings.preset.windowed
    in_bouts = settings is not None and len(train) > 2 * len(set(feature_set.items.recording[train]))
    if feature_set.independent:
        carry = WINDOW_CARRY if windowed else CALL_CARRY * in_bouts
        return Decision(1, (1.0,) * classes, independent=True, offsets=(0,) * classes, carry=carry)
    return Decision(1, (1.0,) * classes, STICKINESS * (in_bouts and not windowed), quantised.activity)


def calibrated_decision(decision: Decision, quantised: Quantised, factor: float) -> Decision:
    sharpness = min(max(round(16 * BITS_Q8 * factor * quantised.score_step), 1), 65535)
    if not decision.independent:
        return replace(decision, sharpness=sharpness)
    offset = round(BITS_Q8 * factor * quantised.score_offset)
    return replace(decision, sharpness=sharpness, offsets=(offset,) * len(decision.offsets))
