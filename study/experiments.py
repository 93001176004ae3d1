"""The experiments: for each, its question, and the methods that answer it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from pondear.study.fold import Method
from pondear.study.methods.classifiers import MEASURES, Default, Forest, Neighbours, Svm
from pondear.study.methods.lecture import DECAYS, Approximator, Classifier, Tree
from pondear.study.methods.networks import TorchNetwork
from pondear.study.methods.optimisers import OPTIMISERS
from pondear.study.methods.recurrent import Recurrent
from pondear.study.methods.sequence import SequenceDecoder
from pondear.study.names import Name
from pondear.train.features.corpus import Corpus

Folding = Literal["group", "random", "leave-one-out"]
DEFAULT = "pondear's default"


def _needs_audio(corpus: Corpus) -> str | None:
    return None if corpus.recordings else "it needs audio, and a feature table has no frames"


def _needs_spans(corpus: Corpus) -> str | None:
    return None if any(r.spans for r in corpus.recordings) else "it needs audio with timed labels"


def _needs_features(corpus: Corpus) -> str | None:
    return "it needs two or more features" if len(getattr(corpus.data, "columns", ())) == 1 else None


@dataclass(frozen=True)
class Experiment:
    title: str
    about: str
    methods: dict[str, Method]  # the first is the one that the rest are compared with
    foldings: tuple[Folding, ...] = ("group",)
    curves: tuple[str, ...] = ()  # to plot
    obstacle: Callable[[Corpus], str | None] = lambda _: None


def _thesis(title: str, about: str, base: str, others: dict[str, Method], *curves: str) -> Experiment:
    return Experiment(
        title, about, {base: TorchNetwork(), **others, DEFAULT: Default()}, ("group", "random"), curves
    )


_LEARNING = ("training", "unseen")
_SMALL = Classifier(hidden=(6,))

EXPERIMENTS = {
    Name.CLASSIFIERS: _thesis(
        "The network and its rivals",
        "Condensed neighbours keep only the examples that they need; centroids keep one point a class.",
        "80 neurons",
        {
            **{f"1-NN, {measure}": Neighbours("plain", measure) for measure in MEASURES},
            "5-NN, L2": Neighbours("plain", "L2", 5),
            **{f"condensed, {measure}": Neighbours("condensed", measure) for measure in MEASURES},
            **{f"centroid, {measure}": Neighbours("centroid", measure) for measure in MEASURES},
            "SVM": Svm(),
            "random forest": Forest(),
        },
    ),
    Name.LOSS: _thesis(
        "Cross-entropy and NLLR",
        "NLLR has no lower bound, so it goes on widening margins that are already wide.",
        "cross-entropy",
        {
            "NLLR": TorchNetwork(loss="nllr"),
            "cross-entropy, group normalisation": TorchNetwork(groups=1),
            "NLLR, group normalisation": TorchNetwork(loss="nllr", groups=1),
        },
        *_LEARNING,
    ),
    Name.SHAPE: _thesis(
        "Width, depth and activation",
        "Each network differs from one layer of 80 ReLU neurons in one respect.",
        "80 neurons",
        {
            **{f"{width} neurons": TorchNetwork((width,)) for width in (10, 20, 40, 160, 320)},
            **{f"{depth} layers of 80": TorchNetwork((80,) * depth) for depth in (2, 3)},
            **{name: TorchNetwork(activation=name) for name in ("linear", "sigmoid", "tanh")},
        },
    ),
    Name.REGULARISATION: _thesis(
        "Regularisation",
        "The curves show how fast each network learns, and how far it overfits.",
        "none",
        {
            "weight decay 0.3": TorchNetwork(weight_decay=0.3),
            "dropout 0.3": TorchNetwork(dropout=0.3),
            "batch normalisation": TorchNetwork(batch_norm=True),
            "group normalisation, 1 group": TorchNetwork(groups=1),
            "group normalisation, 8 groups": TorchNetwork(groups=8),
        },
        *_LEARNING,
    ),
    Name.SCHEDULE: _thesis(
        "Learning rate, batch size and momentum",
        "Every network meets the same number of examples. Unless it says otherwise, its rate decays to zero.",
        "Adam, rate 0.01, batch 128",
        {
            **{f"rate {rate}": TorchNetwork(rate=rate) for rate in (0.001, 0.1)},
            "constant rate": TorchNetwork(decays=False),
            **{f"batch {batch}": TorchNetwork(batch=batch) for batch in (32, 512)},
            "SGD, rate 0.1": TorchNetwork(optimiser="sgd", rate=0.1),
            "SGD, rate 0.1, momentum 0.9": TorchNetwork(optimiser="sgd", rate=0.1, momentum=0.9),
        },
        *_LEARNING,
    ),
    Name.OPTIMISERS: Experiment(
        "Five optimisers, against the clock",
        "Each gets the same CPU time and start, for 16 tanh units on 20 principal components, with "
        "±1 targets and squared error. As the clock stops them, these figures alone vary from run to run.",
        {name: Classifier(optimiser=name, raced=True) for name in OPTIMISERS},
        curves=("error",),
    ),
    Name.PERCEPTRONS: Experiment(
        "Perceptrons: depth, units, restarts and weight regularisation",
        "All are trained by conjugate gradients, on 20 principal components of a subsample.",
        {
            "16 tanh units, decay 0.001": Classifier(),
            "logistic units": Classifier(unit="logistic"),
            "40 units": Classifier((40,)),
            **{f"{depth} layers of 16": Classifier((16,) * depth) for depth in (2, 3)},
            "best of 4 starts": Classifier(starts=4),
            **{f"decay {decay:g}": Classifier(decay=decay) for decay in DECAYS if decay != Classifier.decay},
            "decay chosen on a validation set": Classifier(decay=None),
            DEFAULT: Default(),
        },
    ),
    Name.REDUCTION: Experiment(
        "PCA and subsampling",
        "The principal components are those of the training subsample. Bytes and operations include them.",
        {
            "20 components": Classifier(),
            **{f"{count} components": Classifier(components=count) for count in (5, 10, 40)},
            "no PCA": Classifier(components=None),
            **{f"subsample × {share:g}": Classifier(share=share) for share in (0.1, 0.3, 4.0)},
        },
    ),
    Name.LEAVE_ONE_OUT: Experiment(
        "Leave-one-out",
        "A recording or group is tested by methods that learned from all the others. Where there are many, "
        "a random sample of them is tested.",
        {"16 tanh units": Classifier(), "1-NN, L2": Neighbours("plain", "L2")},
        ("leave-one-out",),
    ),
    Name.TREE: Experiment(
        "A tree of classifiers",
        "Classes that the first network confuses on a validation set are passed to a specialist of its size.",
        {
            "6 units": _SMALL,
            "tree of 6 units": Tree(_SMALL),
            "16 units": Classifier(),
            "tree of 16 units": Tree(Classifier()),
        },
    ),
    Name.APPROXIMATION: Experiment(
        "Function approximation",
        "The middle feature is predicted from the others. Always saying its mean gives an error of about 1.",
        {
            "linear": Approximator(Classifier(())),
            **{f"{width} tanh units": Approximator(Classifier((width,))) for width in (4, 16)},
            "2 layers of 16": Approximator(Classifier((16, 16))),
        },
        obstacle=_needs_features,
    ),
    Name.RECURRENT: Experiment(
        "Recurrent networks",
        "They have 48 units in each direction, and read the denoised bands of each frame in place of pooled "
        "features, from the same events and augmented copies. The operations of pooling are not counted.",
        {
            "80 neurons": TorchNetwork(),
            "plain recurrent": Recurrent("plain", rate=0.005),
            "LSTM": Recurrent("lstm"),
            "bidirectional LSTM": Recurrent("lstm", bidirectional=True),
            DEFAULT: Default(),
        },
        curves=("gradient",),
        obstacle=_needs_audio,
    ),
    Name.SEQUENCE: Experiment(
        "A model of label sequences",
        "All start from the default network. The default carries evidence from the event before. "
        "The chain learns which label follows which; Viterbi decodes it once the recording has ended.",
        {
            "each event alone": SequenceDecoder("alone"),
            "class frequencies": SequenceDecoder("frequencies"),
            "chain, past events only": SequenceDecoder("forward"),
            "chain, Viterbi": SequenceDecoder("viterbi"),
            DEFAULT: Default(),
        },
        obstacle=_needs_spans,
    ),
}
