"""Mark a class, and write everything that its instructor needs."""

import sys
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from . import register
from .marker import Marker, Outline
from .output import OutputFolder
from .results import Result, best, mark
from .roster import read_roster
from .runner import Runner
from .sandbox import Bubblewrap
from .submissions import Submission, collect
from .tables import BYTE_ORDER_MARK, as_text, to_csv
from .written import MarkingSheet

LIBRARIES = ["matplotlib.pyplot", "mlecourse.datasets", "pandas", "scipy.stats"]
FEW = 2  # So few notebooks are quicker to import what they need for themselves.
COLUMNS = ["student", "score", "max_score", "status", "name", "typed_id", "late", "file"]
OUTPUTS = ["grades.csv", "marking.csv", "report.html", "canvas-upload.csv", "moodle-upload.csv"]


def grade(
    solution: Path,
    source: Path,
    out: Path,
    roster_file: Path | None = None,
    column: str | None = None,
    timeout: float = 120,
    jobs: int | None = None,
    sandboxed: bool = True,
) -> None:
    """Mark `source` into the folder `out`. Every input is checked before a notebook runs."""
    if not timeout > 0 or (jobs is not None and jobs < 1):
        raise ValueError("--timeout and --jobs must be positive.")
    if column and not roster_file:
        raise ValueError("--column names a column of the roster: give --roster too.")
    inputs = [path.resolve() for path in (solution, source, roster_file) if path]
    for name in OUTPUTS:
        if (out / name).resolve() in inputs:
            raise ValueError(f"{out / name} is an input, and would be overwritten. Rename it.")
    marks = MarkingSheet(out / "marking.csv").marks

    with ExitStack() as stack:
        submissions = stack.enter_context(collect(source, out))
        few = sum(len(submission.notebooks) for submission in submissions) <= FEW
        preload = ["mlecourse.models"] if few else ["mlecourse.*", *LIBRARIES]
        marker = stack.enter_context(Marker())
        bubblewrap = Bubblewrap.find([*inputs, out]) if sandboxed else None
        runner = stack.enter_context(Runner(bubblewrap, timeout, warm=True, preload=preload))
        # Imported here, while the processes just started are busy with imports of their own.
        from tqdm import tqdm

        from . import pages

        sheet, roster, matches = marker.outline(solution.resolve()), None, {}
        if roster_file:
            roster = read_roster(roster_file, column, [sheet.name, solution.stem], sheet.total)
            matches = register.match_names(submissions, roster)
        print(f"Protection: {runner.protection}.")
        folder = OutputFolder(out)
        links = pages.links([submission.student for submission in submissions])

        def one(submission: Submission) -> list[Result]:
            """Mark one submission, for each person it belongs to."""
            if people := matches.get(submission.student):
                name = (
                    submission.name
                    if register.is_group(submission.name, people)
                    else people[0].name
                )
                late = submission.late or any(person.late for person in people)
                submission = replace(submission, name=name, late=late)
            return mark(submission, sheet, runner, marker)

        pool = stack.enter_context(runner.pool(jobs))
        results, written = [], []
        pause = 0.1 if sys.stderr.isatty() else 10
        marked = pool.map(one, submissions)
        for tries in tqdm(marked, "Marking", len(submissions), mininterval=pause, unit=" student"):
            written += [answer for attempt in tries for answer in attempt.written]
            result = best(tries, marks)
            folder.write(links[result.student], pages.feedback(result, sheet))
            results.append(result.brief())

    folder.write("grades.csv", _grades(results, sheet))
    # Read again: the instructor may have been typing meanwhile.
    if text := MarkingSheet(out / "marking.csv").extended(written):
        folder.write("marking.csv", text, keep_edits=False)
    matches = register.match_typed(submissions, results, roster, matches) if roster else {}
    findings = register.review(results, roster, matches)
    lines = [f"Marked {len(results)}: see grades.csv, report.html and feedback/ in {out}."]
    if waiting := sum(result.waiting for result in results):
        lines += [f"Written answers not yet marked: {waiting}. Fill in marking.csv and run again."]
    if roster:
        text, changes = register.fill(results, roster, matches, sheet.total)
        findings |= changes
        upload = folder.write(f"{roster.site.lower()}-upload.csv", text)
        lines += [f"Upload {upload.name} to {roster.site}: {roster.describe(sheet.total)}."]
    folder.write("report.html", pages.report(results, sheet, findings, links, runner.protection))
    folder.sweep()
    lines += folder.notes
    for heading, names in findings.items():
        lines += [f"{heading}:", *(f"  {name}" for name in names)]
    for line in lines:  # A name must not be able to steer the terminal.
        print("".join(c if c.isprintable() else "?" for c in line))


def _grades(results: Sequence[Result], sheet: Outline) -> str:
    rows = [COLUMNS + [f"{q} (question)" if q in COLUMNS else q for q in sheet.marks]]
    for r in results:
        marks = [r.score, *(r.verdicts[q].marks if r.verdicts else 0 for q in sheet.marks)]
        score, *parts = (f"{earned:g}" if r.judged else "" for earned in marks)
        facts = [r.status, r.name, r.typed, "late" if r.late else "", r.file]
        rows.append([r.student, score, f"{sheet.total:g}", *facts, *parts])
    return BYTE_ORDER_MARK + to_csv(map(as_text, row) for row in rows)
