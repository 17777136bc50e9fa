"""The ledger as a steward or an auditor reads it."""

import textwrap
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from rich.filesize import decimal

from ppdt_core.disclosure import past_editions
from ppdt_core.disclosure.catalogue import EDITION, rows_for
from ppdt_core.jobs.job import Job
from ppdt_core.jobs.migrations import with_match_stated
from ppdt_core.jobs.model_versions import with_version
from ppdt_core.text import printable
from ppdt_party.mpc.link import Hidden
from ppdt_party.oversight.ledger import BATCH, Entry

_MASKED = "masked or encrypted data, which tells its receiver nothing unless parties collude"


def summarise(ledger: Iterable[Entry], model: str | None = None) -> str:
    """A paragraph for each run, and a line for whatever happened outside one."""
    groups = _by_run(ledger)
    if model:
        groups = [each for each in groups if any(entry.get("model") == model for entry in each)]
    return "\n\n".join("\n".join(_lines(each)) for each in groups) or "Nothing is recorded."


def _by_run(ledger: Iterable[Entry]) -> list[list[Entry]]:
    """The entries of each run. An entry outside any run is a group of its own."""
    groups: list[list[Entry]] = []
    latest: dict[str | int, list[Entry]] = {}
    days: dict[tuple[int, str], Entry] = {}  # the sum of a group's batches on each day
    for entry in ledger:
        if entry["event"] in ("description", "start"):
            continue
        run = entry.get("run") or entry["number"]
        # A miner may use a run's ID again, after a restart.
        again = entry["event"] == "request" and any(
            e["event"] == "request" for e in latest.get(run, ())
        )
        if again or run not in latest:
            groups.append([])
            latest[run] = groups[-1]
        if entry["event"] == BATCH:
            day = id(latest[run]), entry["time"][: len("2000-01-01")]
            if day not in days:
                days[day] = entry | {"records": 0, "batches": 0}
                latest[run].append(days[day])
            _add_batch(days[day], entry)
        else:
            latest[run].append(entry)
    return groups


def _add_batch(total: Entry, batch: Entry) -> None:
    total["records"] += batch["records"]
    total["batches"] += 1
    total["until"] = batch["time"]


def _lines(group: Sequence[Entry]) -> Iterator[str]:
    sent: Counter[tuple[str, str]] = Counter()
    times: dict[str, list[str]] = {}
    meanings = {"masked": _MASKED}
    for entry in group:
        when = entry["time"].replace("T", " ").replace("+00:00", " UTC")
        match entry["event"]:
            case "request" | "inspection" as event:
                meanings |= _meanings(entry)
                asks = "asked to" if event == "request" else "asked if it may"
                # A training states only the lowest number that its version may get.
                number = entry.get("model_version", 0) if entry.get("model_run") else 0
                model = with_version(entry["model"], number)
                subject = " ".join(filter(None, [entry["purpose"], model]))
                yield printable(
                    f"{when}  {entry['miner']} {asks} {subject} (run {entry['run'][:8]})"
                )
            case "sent":
                for each in entry["messages"]:
                    kind = "masked" if each["kind"] in set(Hidden) else each["kind"]
                    sent[kind, each["to"]] += each["bytes"]
                    times.setdefault(kind, []).append(when)
            case "batch":
                records = f"{entry['records']:,} record{'s' * (entry['records'] != 1)}"
                until = entry["until"].partition("T")[2].replace("+00:00", " UTC")
                batches = f", in {entry['batches']:,} batches until {until}"
                yield f"{when}  Was asked about {records}{batches * (entry['batches'] > 1)}"
            case "waiting":
                yield printable(f"{when}  Told {entry['to']} to wait: {entry['cause']}")
            case "study":
                code = f", with the code {entry['code']}" if "code" in entry else ""
                study = f"the study {entry['study'][:8]}{code}: {entry['aim']}"
                yield printable(f"{when}  The steward {entry['action']} {study}")
            case "refusal" | "failure" as event:
                yield printable(f"{when}  Told {entry['to']} of a {event}: {entry['cause']}")
            case "comparison":
                without, told = (", ".join(entry[key]) for key in ("without", "partners"))
                also = f", and {told} is told the gain" if told else ""
                yield printable(f"{when}  Each fold is also trained without {without}{also}")
            case "releases":
                told = f"which versions of {entry['model']} are released"
                yield printable(f"{when}  Told {entry['to']} {told}")
            case "repeat" | "version" | "records":
                yield printable(f"{when}  {entry['detail']}")
            case "reconfigured":
                yield printable(f"{when}  The daemon took a new configuration: {entry['detail']}")
            case action:
                yield printable(f"{when}  The steward {action} {entry['model']}: {entry['detail']}")
    for kind in dict.fromkeys(kind for kind, _ in sent):
        amounts = (f"{to} ({decimal(size)})" for (each, to), size in sent.items() if each == kind)
        period = " to ".join(dict.fromkeys([times[kind][0], times[kind][-1]]))
        yield f"  Sent {kind} to {', '.join(amounts)}, {period}"
        yield textwrap.fill(
            meanings.get(kind, kind), 96, initial_indent=" " * 6, subsequent_indent=" " * 6
        )


def _meanings(request: Entry) -> dict[str, str]:
    """What each topic meant for the requested job, in the edition that the entry was written in."""
    fields = {name: request[name] for name in Job.model_fields if name in request}
    job = Job.model_validate(with_match_stated(fields))
    if request["version"] < EDITION:
        return past_editions.explanations(request["version"], job)
    meanings: dict[str, list[str]] = {}
    for row in rows_for(job):
        meanings.setdefault(row.topic, []).append(f"To {row.audience}: {row.meaning}")
    return {topic: " ".join(each) for topic, each in meanings.items()}
