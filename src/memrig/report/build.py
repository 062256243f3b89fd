"""Makes the report's folder from a folder of Parquet tables."""

from collections.abc import Mapping
from dataclasses import dataclass
from importlib import resources
from pathlib import Path

import jinja2

from memrig import records
from memrig.errors import MemrigError
from memrig.files import atomic
from memrig.records import Row
from memrig.report import _numbers, _pictures
from memrig.report._canvas import Style, style_of
from memrig.report._flags import flags
from memrig.report._items import Catalogue, Trials
from memrig.report._profiles import Profile, profile
from memrig.report._provenance import gates, provenance
from memrig.report._results import PROTOCOLS, Evaluation, Results, unique_stem
from memrig.report._sections import Section

_STATIC = ("report.css", "report.js")


@dataclass(frozen=True)
class _Chapter:
    evaluation: Evaluation
    sections: list[Section]
    pictures: _pictures.Pictures
    sample: tuple[str, dict[str, Row]] | None  # an item's id, and each system's film of it


def build_report(tables: Path, output: Path, locations: Mapping[str, Path]) -> None:
    """Replaces the folder `output`. Only sources whose sha256 is in `locations` are pictured."""
    if not records.SCORES.path(tables).is_file():
        raise MemrigError(f"{tables} holds no table of scores.", "Finish the run first.")
    results = Results(tables)
    styles = {system: style_of(position) for position, system in enumerate(results.systems)}
    with atomic(output) as draft:
        draft.mkdir()
        catalogue = Catalogue(draft)
        chapters = [_chapter(e, styles, locations, catalogue, draft) for e in results.evaluations]
        catalogue.close()
        profiles: list[Profile] = []
        for system, style in styles.items():
            stem = unique_stem(system, [each.stem for each in profiles])
            profiles.append(profile(system, stem, style, results.evaluations, draft))
        _write_page(results, profiles, chapters, draft)


def _chapter(
    evaluation: Evaluation,
    styles: Mapping[str, Style],
    locations: Mapping[str, Path],
    catalogue: Catalogue,
    output: Path,
) -> _Chapter:
    pictures = _pictures.Pictures(locations, output, evaluation.stem)
    trials = Trials(evaluation, pictures)
    catalogue.add(trials)
    sections = [Section(evaluation, each, styles, output) for each in evaluation.by_protocol]
    films = trials.films.items()
    first = next((item_id for (item_id, _), film in films if film["true"]["frames"]), None)
    sample = {system: film for (item_id, system), film in films if item_id == first}
    return _Chapter(evaluation, sections, pictures, (first, sample) if first else None)


def _write_page(
    results: Results, profiles: list[Profile], chapters: list[_Chapter], output: Path
) -> None:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("memrig.report", "_page"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals |= {"counted": _numbers.counted, "bounds": _pictures}
    environment.filters["zip"] = zip
    page = environment.get_template("index.html").render(
        profiles=profiles,
        chapters=chapters,
        protocols=PROTOCOLS,
        flags=list(flags(results)),
        gates=gates(results),
        provenance=list(provenance(results)),
    )
    (output / "index.html").write_bytes(page.encode())
    for name in _STATIC:
        (output / name).write_bytes(
            (resources.files("memrig.report") / "_page" / name).read_bytes()
        )
