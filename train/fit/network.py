"""The network in floating point: two dense layers, as they are quantised and exported."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pondear.node_runtime.model.file import HIDDEN

Floats = NDArray[np.floating]
USUAL_ACTIVITY = 0.4 * HIDDEN  # the sum of the hidden layer after normalising, were it Gaussian


class FloatNetwork(NamedTuple):
    """A network in floating point. Its inputs are standardised as (feature - centre) / spread."""

    centre: Floats
    spread: Floats
    w1: Floats  # [inputs, HIDDEN]
    b1: Floats
    w2: Floats  # [HIDDEN, labels]
    b2: Floats | None = None  # only where classes are independent

    def hidden(self, features: NDArray[np.number]) -> Floats:
        inputs = ((features - self.centre) / self.spread).astype(np.float32)
        return np.asarray(np.maximum(inputs @ self.w1 + self.b1, 0), np.float32)

    def scores(self, features: NDArray[np.number]) -> Floats:
        """Returns the logits. A softmax's are divided by the hidden layer's sum, which stands in for its deviation."""
        hidden = self.hidden(features)
        if self.b2 is not None:
            return hidden @ self.w2 + self.b2
        return np.asarray(hidden @ self.w2 * USUAL_ACTIVITY / (hidden.sum(axis=1, keepdims=True) + 1e-6))

    def restandardised(self, centre: Floats, spread: Floats) -> "FloatNetwork":
        """Returns the same function of the features, with its inputs standardised another way."""
        w1 = self.w1 * (spread / self.spread)[:, None]
        b1 = self.b1 + (centre - self.centre) / self.spread @ self.w1
        return self._replace(centre=centre, spread=spread, w1=w1, b1=b1)


def standardise(features: NDArray[np.number], weights: Floats | None = None) -> tuple[Floats, Floats]:
    """Returns each feature's mean and deviation. A constant feature gets a deviation of 1."""
    kind = np.result_type(features, np.float32)  # a table's large offsets need their 64 bits
    share = (
        np.full(len(features), 1 / len(features)) if weights is None else weights / weights.sum()
    ).astype(kind)
    centre = share @ features
    spread = np.sqrt(share @ (features - centre) ** 2)
    return centre, np.where(features.max(axis=0) > features.min(axis=0), spread, 1)
