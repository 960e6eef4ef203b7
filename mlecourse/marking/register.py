"""Set a class's results beside its roster: the grades to upload, and who needs a second look."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from .results import Result, merit
from .roster import Person, Roster, group_key, identity
from .submissions import Submission
from .tables import number, simplify

Findings = dict[str, list[str]]  # Headings, each with the students that it applies to.
Matches = dict[str, list[Person]]  # For a submission: its author, or the members of its group.


def owners(people: Iterable[Person]) -> dict[str, Person]:
    """Each id, login and name that belongs to one person only. The site's own id comes first."""
    claims = defaultdict(list)
    for person in (people := list(people)):
        for alias in person.aliases:
            claims[alias].append(person)
    unique = {alias: found[0] for alias, found in claims.items() if len(found) == 1}
    return unique | {identity(person.id): person for person in people}


def match_names(submissions: Sequence[Submission], roster: Roster) -> Matches:
    """Whose each submission is, by the site's id, its group, or a loose file's name or folder."""
    by_id, known = {person.id: person for person in roster.people}, owners(roster.people)
    groups = defaultdict(list)
    for member in roster.people:
        for group in member.groups:
            groups[group].append(member)
    namesakes = Counter(group_key(submission.name) for submission in submissions)
    matches = {}
    for submission in submissions:
        if submission.site not in ("", roster.site):
            raise ValueError(
                f"The files are from {submission.site}, the roster from {roster.site}."
            )
        person = by_id.get(submission.number)
        if not submission.site:
            parts = map(identity, reversed(submission.student.split("/")))
            person = next((known[part] for part in parts if part in known), None)
        elif (group := group_key(submission.name)) in groups:
            if namesakes[group] == 1:  # The worksheet cannot tell two groups of one name apart.
                matches[submission.student] = groups[group]
            continue
        if person and (submission.site != "Moodle" or _is_named(person, submission.name)):
            matches[submission.student] = [person]
    strangers = (s.site and s.number not in by_id for s in submissions)
    if not matches and all(strangers):
        raise ValueError(
            "No submission is on the roster. Are both from the same assignment? "
            "Group work on Moodle needs the worksheet's Group column, and distinct group names."
        )
    return matches


def is_group(name: str, people: list[Person]) -> bool:
    """Whether this is the name of the Moodle group that they are in, even a group of one."""
    return any(group_key(name) in person.groups for person in people)


def _is_named(person: Person, folder: str) -> bool:
    """A Moodle folder's number may be a group's, so its name must be the participant's too."""
    anonymous = simplify(folder + person.id) == simplify(person.identifier)
    return anonymous or all(simplify(word) in simplify(folder) for word in person.name.split())


def match_typed(
    submissions: Sequence[Submission], results: Sequence[Result], roster: Roster, matches: Matches
) -> Matches:
    """Add files by the id typed in them, if no file is its owner's and the site does not differ."""
    known, taken = owners(roster.people), _present(matches)
    found = {}
    for submission, result in zip(submissions, results, strict=True):
        person = known.get(identity(result.typed))
        if (
            person
            and person not in taken
            and (not submission.site or submission.number == person.id)
        ):
            found[result.student] = [person]
    return found | matches


def _present(matches: Matches) -> Counter[Person]:
    return Counter(person for people in matches.values() for person in people)


def label(name: str, student: str) -> str:
    """A student as the instructor is shown them."""
    return f"{name} ({student})" if name else student


def review(results: Sequence[Result], roster: Roster | None, matches: Matches) -> Findings:
    """Everyone whose mark or identity needs a look."""
    findings: Findings = defaultdict(list)
    files, users = _present(matches), Counter(result.typed for result in results)
    for person in roster.people if roster else []:
        if person not in files and person.name != "Student, Test":  # Canvas's dummy.
            findings["Missing"].append(label(person.name, person.id))

    known = {identity(r.student): (r.name, r.student) for r in results}
    if roster:
        known = {alias: (p.name, p.id) for alias, p in owners(roster.people).items()}
    for result in results:
        who, people = label(result.name, result.student), matches.get(result.student, [])
        if result.status != "ok":
            findings["Had trouble"].append(f"{who}: {result.status}")
        elif not result.answered:
            findings["No answers"].append(who)
        if unread := result.questions("unreadable"):
            findings["Answers not understood"].append(f"{who}: {', '.join(unread)}")
        if result.late:
            findings["Late"].append(who)
        if result.versions > 1:
            best = f"the best of {result.versions} notebooks, {result.file}, counts"
            findings["Doubled"].append(f"{who}: {best}")
        if (count := max((files[person] for person in people), default=0)) > 1:
            findings["Doubled"].append(f"{who}: the best of {count} files counts")
        if is_group(result.name, people):
            findings["Groups"].append(f"{who}: {'; '.join(label(p.name, p.id) for p in people)}")
        if roster and not people:
            findings["Not on the roster"].append(who)
        if not result.typed:
            findings["No id typed"] += [who] if result.answered else []
        elif owner := known.get(identity(result.typed)):
            if owner[1] not in ([person.id for person in people] or [result.student]):
                findings["Used another's id"].append(f"{who}: {result.typed} is {label(*owner)}")
        elif (count := users[result.typed]) > 1:
            findings["Used another's id"].append(f"{who}: {result.typed} is in {count} submissions")
        elif roster:
            findings["Id not on the roster"].append(f"{who}: {result.typed}")
    return {heading: names for heading, names in findings.items() if names}


def fill(
    results: Sequence[Result], roster: Roster, matches: Matches, total: float
) -> tuple[str, Findings]:
    """The file for upload, scaled to the site's maximum, and the grades that it leaves or moves."""
    scale = roster.maximum / total if roster.maximum and total else 1
    # Of two zeros, the one in doubt stands.
    ranked = sorted(results, key=lambda result: (result.score, result.withheld, merit(result)))
    best = {person: r for r in ranked for person in matches.get(r.student, [])}
    grades, findings = {}, defaultdict(list)
    for person, result in best.items():
        old, new = roster.grade(person), round(result.score * scale, 2)
        who = label(person.name, person.id)
        # The grade on the site may be the instructor's own, given for what could not be marked.
        stands = result.withheld or not result.answered
        stands |= result.in_doubt and new < (number(old) or 0)
        if person.locked or (old and stands):
            findings["Grade on the site kept"].append(f"{who}: {old or 'locked'}")
        elif result.withheld:
            findings["Left blank, since 0 may be unfair"].append(who)
        else:
            grades[person] = new
            if old and number(old) != new:
                findings["Grade on the site replaced"].append(f"{who}: {old} becomes {new:.2f}")
    return roster.fill(grades), findings
