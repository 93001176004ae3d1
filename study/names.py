"""The experiments' names, apart from their code, so that the command line can list them without torch."""

from enum import StrEnum


class Name(StrEnum):
    CLASSIFIERS = "classifiers"
    LOSS = "loss"
    SHAPE = "shape"
    REGULARISATION = "regularisation"
    SCHEDULE = "schedule"
    OPTIMISERS = "optimisers"
    PERCEPTRONS = "perceptrons"
    REDUCTION = "reduction"
    LEAVE_ONE_OUT = "leave-one-out"
    TREE = "tree"
    APPROXIMATION = "approximation"
    RECURRENT = "recurrent"
    SEQUENCE = "sequence"
