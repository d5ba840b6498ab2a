"""The report on an experiment."""

from pathlib import Path

from kinlearn.experiments.engine.results import Results, StudyResults, settings_text
from kinlearn.intervals import rounded
from kinlearn.report.page import Block, Figure, Notice, Section, TextTable, write_page
from kinlearn.report.portrait import attribute_table, inferred_table, shared_weights
from kinlearn.report.regret import regret_figure, regret_table, short_name
from kinlearn.report.style import save_figure
from kinlearn.storage.atomic import FilePath, atomic_write


def write_report(results: Results | FilePath) -> Path:
    """Draw report.html, and each figure as PDF, SVG and PNG, in the folder of `results`.

    Returns the page's path.
    """
    if not isinstance(results, Results):
        results = Results(results)
    folder = results.path / "figures"
    folder.mkdir(exist_ok=True)
    opening: list[Block] = [*results.answer[1:], *map(Notice, results.failures)]
    if results.unfinished:
        opening.append(Notice(unfinished_text(results)))
    sections = [Section("", opening)]
    for study in results.studies:
        sections += _study_sections(study, folder)
    sections.append(Section("Method", _method(results)))
    write_page(results.path / "report.html", results.title, finding(results), sections)
    return results.path / "report.html"


def finding(results: Results) -> str:
    """The experiment's own answer or, for one plain study, who won."""
    if results.answer:
        return results.answer[0]
    study, *others = results.studies
    if others or study.sweep or len(study.scores) < 2 or results.unfinished:
        return ""
    best, second, *_ = sorted(study.scores, key=lambda score: score.regret.value)
    rival = second if best.learner == study.baseline else study.score(study.baseline)
    ratio = best.over(rival)
    return f"{best.learner} has the least regret: {ratio:.2f} times that of {rival.learner}."


def unfinished_text(results: Results) -> str:
    return (
        f"Runs that did not finish, and are left out: {results.unfinished:,}. "
        "The same command plays them again."
    )


def _study_sections(study: StudyResults, folder: Path) -> list[Section]:
    blocks: list[Block] = [study.description] if study.description else []
    blocks += [_saved(regret_figure(study), folder, study.name), regret_table(study)]
    if study.log_axes and len(study.sweep) == 1:
        rows = [(learner, f"{study.exponent(learner):.2f}") for learner in study.learners]
        if any(exponent != "n/a" for _, exponent in rows):
            caption = f"The slope of log regret on log {short_name(study.sweep[0])}."
            blocks.append(TextTable(("Learner", "Exponent"), rows, caption))
    if study.measure_names:
        blocks.append(_measure_table(study))
    sections = [Section(study.title or study.name.capitalize(), blocks)]

    portrait = _portrait(study, folder)
    return sections + [Section("What was shared", portrait)] * bool(portrait)


def _portrait(study: StudyResults, folder: Path) -> list[Block]:
    """Each part comes from the first run that recorded it."""
    records = [record["measures"] for score in study.scores for record in score.finished]
    found = {name: value for measures in reversed(records) for name, value in measures.items()}
    blocks: list[Block] = []
    if "table_inferred" in found:
        blocks.append(_saved(inferred_table(found), folder, f"{study.name}-table"))
    if found.get("table_attributes"):
        blocks.append(attribute_table(found))
    if "shared_weights" in found:
        blocks.append(found["shared_text"])
        blocks.append(_saved(shared_weights(found), folder, f"{study.name}-shared"))
    return blocks


def _measure_table(study: StudyResults) -> TextTable:
    rows = [
        [*score.point.values(), score.learner]
        + [rounded(score.measure(n).value) if n in names else "" for n in study.measure_names]
        for score in study.scores
        if (names := score.measure_names)
    ]
    header = [*map(short_name, study.sweep), "Learner", *map(short_name, study.measure_names)]
    return TextTable(header, rows, "Other measures: means over seeds.")


def _method(results: Results) -> list[Block]:
    blocks: list[Block] = [
        "Under each seed all learners face the same tasks, candidates and noise. Regret is "
        "expected regret against the truth. The figures are in summary.csv, and each run in "
        f"runs.csv. They were made by kinlearn {results.release}."
    ]
    rows = [
        (
            ", ".join(filter(None, (study.name, settings_text(score.point)))),
            score.learner,
            settings_text(score.tuned),
            ", ".join(study.at_edge(score)) or "no",
        )
        for study in results.studies
        for score in study.scores
        if score.tuned
    ]
    if rows:
        caption = (
            "Tuned learners are reported at their best settings on these same seeds, which "
            "flatters them. Where the best is at an end of its grid, a wider grid may do better."
        )
        blocks.append(TextTable(("Study", "Learner", "Best settings", "At an end?"), rows, caption))
    return blocks


def _saved(picture: Figure, folder: Path, name: str) -> Figure:
    for kind in ("pdf", "svg", "png"):
        with atomic_write(folder / f"{name}.{kind}") as file:
            save_figure(picture.figure, file, kind)
    return picture
