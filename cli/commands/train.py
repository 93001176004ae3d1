"""`pondear train`"""

from pathlib import Path
from typing import Annotated, Any

from pondear.commands import say
from pondear.commands.options import DATA_HELP, Overwrite, argument, checked_data, option, output_option
from pondear.commands.training_options import with_training_options
from pondear.database.file import is_survey
from pondear.node_runtime.errors import PondearError, as_typed
from pondear.node_runtime.model.file import SUFFIX, model_outputs
from pondear.train.arguments import models_and_data


@with_training_options
def command(
    data: Annotated[list[Path], argument("DATA...", DATA_HELP)],
    output: Annotated[Path, output_option("MODEL", "The model file to write.")] = Path(f"model{SUFFIX}"),
    report: Annotated[bool, option("", "Do not write an HTML report beside the model.")] = True,
    overwrite: Overwrite = False,
    **choices: Any,
) -> None:
    """Train a model, and say how well it does on recordings that it has not heard.

    Add a survey's folder to learn from its verdicts, as in `train recordings/ spring/`. With one, DATA may
    also be a model, which is taught further: `train us-frogs spring/`.
    """
    has_survey = any(map(is_survey, data))  # only then may a model be DATA
    checked_data(models_and_data(data)[1] if has_survey else data)
    if output.is_dir() or output.suffix.lower() == ".html" or output.resolve() in map(Path.resolve, data):
        raise PondearError(f"The model cannot be written to {output}. Give -o a file, such as frogs{SUFFIX}.")
    model_outputs(overwrite).check(output)
    from pondear.survey.teaching import comparison, training
    from pondear.train.evaluate import summary

    page = output.with_suffix(".html") if report else None
    model = training.train(data, report=page, overwrite=overwrite, model_name=str(output), say=say, **choices)
    model.save(output, overwrite=overwrite)
    written = f"\nWrote {output} (model {model.id})."
    if "teaching" not in model.evaluation:
        print(*summary.headline(model.evaluation), *summary.remarks(model.evaluation), written, sep="\n")
        return
    print(*comparison.TeachingSummary(model.evaluation["teaching"]).lines(), written, sep="\n")
    for folder in filter(is_survey, data):
        say(f"To use it: pondear survey {as_typed(output)} -o {as_typed(folder)}")
