"""The gradient of each loss by the logits. Targets are a probability and a weight, [examples, labels]."""

import numpy as np

from pondear.train.fit.network import Floats

PRESENT_WEIGHT = 1.5  # a missed class costs this much more than a false one


def sigmoid_gradient(logits: Floats, probability: Floats, weight: Floats, unmarked: float) -> Floats:
    """Returns the gradient of cross-entropy, where an absent class is there unmarked with the chance `unmarked`.

    Hearing such a class then costs only so much. Background, the last label, and firm targets allow for none.
    """
    belief = 1 / (1 + np.exp(-logits.clip(-15, 15)))
    disbelief = 1 - belief
    chance = unmarked * (1 - probability[:, -1:]) * (weight <= 1)
    truly_absent = (1 - chance) * disbelief / (chance * belief + disbelief)
    gradient: Floats = (1 - probability) * belief * truly_absent - PRESENT_WEIGHT * probability * disbelief
    return weight * gradient


def softmax_gradient(logits: Floats, probability: Floats, weight: Floats, smoothing: float) -> Floats:
    """Returns the gradient of smoothed cross-entropy. An example that only rules classes out may be any other."""
    beliefs = np.exp((logits - logits.max(axis=1, keepdims=True)).clip(-30))
    beliefs /= beliefs.sum(axis=1, keepdims=True)
    named = probability * weight
    total = named.sum(axis=1, keepdims=True)
    wanted = (1 - smoothing) * named + smoothing / logits.shape[1] * total
    allowed = beliefs * (weight == 0)
    rules_out = (total == 0) & allowed.any(axis=1, keepdims=True)
    gradient: Floats = total * beliefs - wanted
    gradient += rules_out * (beliefs - allowed / (allowed.sum(axis=1, keepdims=True) + 1e-30))
    return gradient
