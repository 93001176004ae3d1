"""Plans a study's folds, runs what is not yet done, and writes the results."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import joblib
import numpy as np
import torch
from threadpoolctl import threadpool_limits

from pondear.node_runtime.errors import PondearError
from pondear.node_runtime.model.file import BACKGROUND
from pondear.node_runtime.outputs import Outputs
from pondear.recordings.audio.discovery import Paths, as_paths
from pondear.recordings.parallel import progress, run_all
from pondear.study import output as written
from pondear.study.comparison import Comparison, Row, compare
from pondear.study.experiments import EXPERIMENTS, Folding
from pondear.study.fold import FULL, QUICK, Fold, FoldResult, Method, Workload
from pondear.study.frames import Frames, extract_frames
from pondear.study.methods.recurrent import Recurrent
from pondear.study.names import Name
from pondear.study.store import ResultStore
from pondear.train.evaluate.cross_validation import fold_options, splits
from pondear.train.features.corpus import Corpus
from pondear.train.fit.folds import Indices
from pondear.train.options import Split
from pondear.train.trainer import open_corpus

MAX_STEPS = 200_000  # their batches are drawn at once


class PlannedFold(NamedTuple):
    """A fold before its features are made."""

    number: int  # which sets its seed, as in `evaluate`
    test: Indices  # all other items are for training
    key: str


def run_task(task: tuple[str, Fold, list[Method]]) -> list[tuple[str, Method, FoldResult]]:
    """Runs methods on one fold. It uses one thread, so that results do not depend on the count of cores."""
    key, fold, methods = task
    threads, results = torch.get_num_threads(), []
    torch.set_num_threads(1)
    try:
        with threadpool_limits(1), torch.random.fork_rng():
            for method in methods:
                torch.manual_seed(fold.options.seed)
                results.append((key, method, method(fold)))
    finally:
        torch.set_num_threads(threads)
    return results


@dataclass
class Study:
    corpus: Corpus
    effort: Workload
    store: ResultStore
    count: int | None = None  # of folds
    jobs: int | None = None
    _plans: dict[Folding, list[PlannedFold]] = field(default_factory=dict)

    def foldings(self, name: Name) -> list[Folding]:
        """Lists the kinds of folds to run. If each item is its own group, random and group folds are one kind."""
        items, foldings = self.corpus.items, EXPERIMENTS[name].foldings
        if len(set(items.group)) < len(items.group) or items.fold.max() >= 0 or "group" not in foldings:
            return list(foldings)
        return ["group" if self.corpus.recordings else "random"]

    def plans(self, folding: Folding) -> list[PlannedFold]:
        if folding not in self._plans:
            corpus, items = self.corpus, self.corpus.items
            species = np.array(corpus.labels)[items.label] != BACKGROUND
            if folding == "leave-one-out":
                order = np.random.default_rng(corpus.options.seed).permutation(
                    np.unique(items.group[species])
                )
                tests = [np.flatnonzero(items.group == group) for group in order[: self.effort.left_out]]
            else:
                tests = [test for _, test in splits(corpus, Split(folding), self.count, self.effort.repeats)]
            self._plans[folding] = [
                PlannedFold(number, test, f"{number} {joblib.hash(test)}")
                for number, test in enumerate(tests)
                if species[test].any()
            ]
        return self._plans[folding]

    @cached_property
    def _frames(self) -> Frames | None:
        return self.corpus.settings and extract_frames(self.corpus, self.corpus.settings)

    def _prepare(self, plan: PlannedFold, methods: list[Method]) -> Fold:
        feature_set, options = self.corpus.feature_set(), fold_options(self.corpus.options, plan.number)
        train = np.setdiff1d(np.arange(len(feature_set.items.label)), plan.test)
        frames = self._frames if any(isinstance(method, Recurrent) for method in methods) else None
        return Fold(feature_set, train, plan.test, options, self.effort, frames)

    def run(self, name: Name) -> None:
        tasks, methods = [], EXPERIMENTS[name].methods.values()
        plans = [plan for folding in self.foldings(name) for plan in self.plans(folding)]
        for plan in plans:
            if missing := [method for method in methods if not self.store.read(plan.key, method)]:
                tasks.append((plan.key, self._prepare(plan, missing), missing))
        self.corpus.say(f"{name}: {len(methods)} methods; {len(tasks)} of {len(plans)} folds to do.")
        if tasks:
            total = len(tasks)
            taken = (tasks.pop(0) for _ in range(total))  # a finished fold holds much, so it is let go
            done = run_all(run_task, taken, scheduler=self.corpus.scheduler, jobs=self.jobs, ordered=False)
            for results in progress(done, name, total):
                for each in results:
                    self.store.write(*each)

    def comparisons(self, name: Name) -> Iterator[Comparison]:
        """Yields those of an experiment's comparisons whose results are all stored."""
        for folding in self.foldings(name):
            plans, results = self.plans(folding), dict[str, list[FoldResult]]()
            for label, method in EXPERIMENTS[name].methods.items():
                results[label] = [r for plan in plans if (r := self.store.read(plan.key, method))]
                if len(results[label]) < len(plans):
                    return
            yield compare(name, folding, self.corpus, [plan.test for plan in plans], results)


def _chosen(names: Sequence[Name | str] | str) -> list[Name]:
    try:
        return list(dict.fromkeys(map(Name, [names] if isinstance(names, str) else names)))
    except ValueError as error:
        raise PondearError(f"{error}. Choose from {', '.join(Name)}.") from error


def study(
    data: Paths,
    output: Path | str = "study",
    *,
    experiments: Sequence[Name | str] | str = (),
    full: bool = False,
    folds: int | None = None,
    repeats: int | None = None,
    steps: int | None = None,
    jobs: int | None = None,
    overwrite: bool = False,
    **choices: Any,
) -> list[Row]:
    """Runs these experiments on DATA, or all that suit it, and returns their rows of results.csv.

    The files in `output` also show the experiments that were finished there earlier with the same settings.
    """
    asked, output, effort = _chosen(experiments), Path(output), FULL if full else QUICK
    if steps is not None and not 1 <= steps <= MAX_STEPS:
        raise PondearError(f"A network cannot take {steps:,} steps. Give 1 to {MAX_STEPS:,}.")
    outputs = Outputs("study", overwrite=overwrite)
    outputs.check(*(output / name for name in written.FILES))
    data = as_paths(data)
    corpus = open_corpus(data, **choices)
    if len(set(corpus.labels) - {BACKGROUND}) < 2:
        raise PondearError("A study scores the choice among classes, and the data has one. Add another.")
    for name in asked:
        if obstacle := EXPERIMENTS[name].obstacle(corpus):
            raise PondearError(f"The experiment `{name}` cannot run: {obstacle}. Leave it out.")
    effort = replace(
        effort, repeats=effort.repeats if repeats is None else repeats, steps=steps or effort.steps
    )
    splits(corpus, Split.GROUP, folds, effort.repeats)  # refuses too few groups before anything is written
    session = Study(corpus, effort, ResultStore.open(output, corpus, effort), folds, jobs)
    for name in asked or Name:
        if obstacle := EXPERIMENTS[name].obstacle(corpus):
            corpus.say(f"{name}: left out, as {obstacle}.")
        else:
            session.run(name)
    finished = {name: list(session.comparisons(name)) for name in Name}
    comparisons = [comparison for each in finished.values() for comparison in each]
    data_name = ", ".join(path.resolve().name for path in data)
    written.write(
        outputs, output, comparisons, corpus=corpus, data_name=data_name, setting="full" if full else "quick"
    )
    return [row for name in asked or Name for comparison in finished[name] for row in comparison.rows]
