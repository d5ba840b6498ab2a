"""What an experiment is, and how one is read from TOML."""

import tomllib
from collections.abc import Callable, Iterable, Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from kinlearn.inputs import InputError
from kinlearn.storage.atomic import FilePath
from kinlearn.tables.files import encoding_of

MAX_RUNS = 1_000_000
MAX_CONFIG_BYTES = 10 * 2**20

Count = Annotated[int, Field(strict=True, ge=1, le=MAX_RUNS)]
Seed = Annotated[int, Field(strict=True, ge=0)]


def unknown(what: str, name: object, known: Iterable[str]) -> InputError:
    """The error for a mistyped name, with the nearest right one."""
    names = {option.lower(): option for option in known}
    if not names:
        return InputError(f"unknown {what} {name!r}; there are none to choose from")
    nearest = names[get_close_matches(str(name).lower(), names, n=1, cutoff=0)[0]]
    choices = f" Choose from: {', '.join(sorted(names.values()))}" if len(names) <= 25 else ""
    return InputError(f"unknown {what} {name!r}; did you mean {nearest!r}?{choices}")


class _Settings(BaseModel):
    model_config = ConfigDict(frozen=True)

    def __init__(self, /, **settings: Any) -> None:
        for key in settings:
            if key not in type(self).model_fields:
                raise unknown("key", key, type(self).model_fields)
        try:
            super().__init__(**settings)
        except ValidationError as error:
            first = error.errors()[0]
            place = ".".join(map(str, first["loc"]))
            message = first["msg"].removeprefix("Value error, ")
            raise InputError(f"{place}: {message}" if place else message) from None


class Study(_Settings):
    """Learners compared on one problem, at each point of a sweep, over the same seeds.

    A problem, a learner or a way to `play` is a name that kinlearn exports, a class or function,
    or a dict that holds one of those under "use" beside its options. A learner's dict may also
    hold "tune": a grid of options, of which the best is reported.

    Attributes:
        name: Letters, digits, "-" and "_". It names the study in the results.
        title, description: Text for the report.
        problem: What the learners face.
        learners: Each learner, by the label that the report gives it.
        play: The loop that plays a learner. By default "together", in which all tasks play at once.
        seeds, first_seed: How many seeds to play, and the first of them.
        sweep: Values for keys such as "problem.tasks", "play.episodes" or "learners.LABEL.rank".
            The label "*" stands for every learner.
        baseline: The learner by whose regret the others' is divided. The first, if left out.
        measures: Functions (problem, learner) -> dict, called once at the end of a run.
        watch: The same, called after every step. Their means and minima are kept.
        lines: Measures, such as bounds, to draw beside the regret in a sweep's figure.
        log_axes: Draw the sweep on log axes, and fit the exponent of regret's growth.
    """

    name: str = Field("main", pattern=r"^[A-Za-z0-9][A-Za-z0-9_-]{0,59}$")
    title: str = ""
    description: str = ""
    problem: Any
    learners: dict[str, Any] = Field(min_length=1)
    play: Any = None
    sweep: dict[str, Any] = {}
    seeds: Count = 10
    first_seed: Seed = 1000
    baseline: str | None = None
    measures: list[Any] = []
    watch: list[Any] = []
    lines: list[str] = []
    log_axes: bool = False

    @model_validator(mode="after")
    def _check_baseline(self) -> "Study":
        if self.baseline is not None and self.baseline not in self.learners:
            raise unknown("baseline", self.baseline, self.learners)
        return self


class Experiment(_Settings):
    """Studies that are run and reported together.

    Attributes:
        format: The version of the config's format.
        title: The report's heading.
        studies: At least one, each with a name of its own.
        answer: A function from the results to paragraphs, of which the first heads the report.
    """

    format: Literal[1] = 1
    title: str = "Experiment"
    studies: list[Study] = Field(min_length=1)
    answer: Callable[[Any], list[str]] | None = None

    @model_validator(mode="after")
    def _check_names(self) -> "Experiment":
        names = [study.name.lower() for study in self.studies]
        if len(set(names)) < len(names):
            raise ValueError("each study needs a name of its own")
        return self


def from_mapping(settings: Mapping[str, Any]) -> Experiment:
    """A study's keys at the top level make the only study, or are defaults for `studies`."""
    version = settings.get("format", 1)
    if isinstance(version, int) and version > 1:
        raise InputError(f"format is {version}, but this release reads 1; upgrade kinlearn")
    for key in settings:
        if key not in Experiment.model_fields and key not in Study.model_fields:
            raise unknown("key", key, {*Experiment.model_fields, *Study.model_fields})
    own = {key: value for key, value in settings.items() if key in Experiment.model_fields}
    common = {key: value for key, value in settings.items() if key not in own}
    studies = own.get("studies", [{}])
    if not isinstance(studies, list):
        raise InputError("studies must be a list: write each under [[studies]]")
    own["studies"] = [
        Study(**{**common, **study}) if isinstance(study, Mapping) else study for study in studies
    ]
    return Experiment(**own)


def read_toml(path: FilePath) -> Experiment:
    """The experiment in a file. It can name only kinlearn's own parts, so it runs no other code."""
    file = Path(path)
    if file.stat().st_size > MAX_CONFIG_BYTES:
        raise InputError(f"{file} is larger than {MAX_CONFIG_BYTES // 2**20} MiB; name a TOML file")
    content = file.read_bytes()
    try:
        text = content.decode(encoding_of(content))
        return from_mapping({"title": file.stem, **tomllib.loads(text)})
    except UnicodeError:
        raise InputError(f"{file} is not text; name a TOML file") from None
    except (tomllib.TOMLDecodeError, InputError) as error:
        raise InputError(f"{file}: {error}") from None
