"""Set a class's results beside its roster: the grades to upload, and who needs a second look."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from .results import Result
from .roster import Person, Roster, identity
from .submissions import Submission
from .tables import number

Findings = dict[str, list[str]]


def owners(people: Iterable[Person]) -> dict[str, Person]:
    """Each id, login and name that belongs to one person only. The site's own id comes first."""
    claims = defaultdict(list)
    for person in (people := list(people)):
        for alias in person.aliases:
            claims[alias].append(person)
    unique = {alias: found[0] for alias, found in claims.items() if len(found) == 1}
    return unique | {identity(person.id): person for person in people}


def match_names(submissions: Sequence[Submission], roster: Roster) -> dict[str, Person]:
    """Whose each submission is, by the site's id, or by a loose file's name or folder."""
    by_id, known = {person.id: person for person in roster.people}, owners(roster.people)
    matches = {}
    for submission in submissions:
        if submission.site not in ("", roster.site):
            raise ValueError(
                f"The files are from {submission.site}, the roster from {roster.site}."
            )
        if submission.site:
            person = by_id.get(submission.student)
        else:
            parts = map(identity, reversed(submission.student.split("/")))
            person = next((known[part] for part in parts if part in known), None)
        if person:
            matches[submission.student] = person
    if not matches and all(submission.site for submission in submissions):
        raise ValueError("No submission is on the roster. Are both from the same assignment?")
    return matches


def match_typed(
    results: Sequence[Result], roster: Roster, matches: dict[str, Person]
) -> dict[str, Person]:
    """Add files whose name says nothing, by the id typed in them, if no file is its owner's."""
    known, taken = owners(roster.people), set(matches.values())
    typed = {result.student: known.get(identity(result.typed)) for result in results}
    return {student: p for student, p in typed.items() if p and p not in taken} | matches


def label(name: str, student: str) -> str:
    return f"{name} ({student})" if name else student


def review(
    results: Sequence[Result], roster: Roster | None, matches: dict[str, Person]
) -> Findings:
    """Headings, each with the students that it applies to."""
    findings: Findings = defaultdict(list)
    present = set(matches.values())
    for person in roster.people if roster else []:
        if person not in present and person.name != "Student, Test":  # Canvas's dummy.
            findings["Missing"].append(label(person.name, person.id))

    known = {identity(r.student): (r.name, r.student) for r in results}
    if roster:
        known = {alias: (p.name, p.id) for alias, p in owners(roster.people).items()}
    files, users = defaultdict(list), defaultdict(list)
    for result in results:
        files[matches.get(result.student)].append(result.student)
        users[result.typed].append(result.student)
    for result in results:
        who, match = label(result.name, result.student), matches.get(result.student)
        if result.status != "ok":
            findings["Had trouble"].append(f"{who}: {result.status}")
        if result.late:
            findings["Late"].append(who)
        if result.versions > 1:
            best = f"the best of {result.versions} notebooks, {result.file}, counts"
            findings["Doubled"].append(f"{who}: {best}")
        if match and len(files[match]) > 1:
            findings["Doubled"].append(f"{who}: the best of {len(files[match])} files counts")
        if roster and not match:
            findings["Not on the roster"].append(who)
        if not result.typed:
            findings["No id typed"] += [who] if result.answered else []
        elif owner := known.get(identity(result.typed)):
            if owner[1] != (match.id if match else result.student):
                findings["Used another's id"].append(f"{who}: {result.typed} is {label(*owner)}")
        elif (count := len(users[result.typed])) > 1:
            findings["Used another's id"].append(f"{who}: {result.typed} is in {count} submissions")
        elif roster:
            findings["Id not on the roster"].append(f"{who}: {result.typed}")
    return {heading: names for heading, names in findings.items() if names}


def fill(
    results: Sequence[Result], roster: Roster, matches: dict[str, Person], total: float
) -> tuple[str, Findings]:
    """The file for upload, scaled to the site's maximum, and what became of old grades."""
    scale = roster.maximum / total if roster.maximum and total else 1
    best = {matches[r.student]: r for r in sorted(results, key=_merit) if r.student in matches}
    grades, findings = {}, defaultdict(list)
    for person, result in best.items():
        old, new, who = roster.grade(person), result.score * scale, label(person.name, person.id)
        # With nothing to mark, a grade on the site is the instructor's own.
        if person.locked or (old and not result.answered):
            findings["Grade on the site kept"].append(f"{who}: {old or 'locked'}")
            continue
        grades[person] = new
        if old and number(old) != round(new, 2):
            findings["Grade on the site replaced"].append(f"{who}: {old} becomes {new:.2f}")
    return roster.fill(grades), findings


def _merit(result: Result) -> tuple[float, int]:
    return result.score, result.answered
