"""The steward's first two commands: make a key, and then join a study."""

import sys
import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Annotated, Any

import typer

from ppdt_core.errors import ConfigError
from ppdt_core.flags.groups import with_flag_groups
from ppdt_core.flags.settings import setting_option
from ppdt_core.flags.table import TABLE_PANEL, ReadingFlags, table_setting
from ppdt_core.jobs.policy import Policy
from ppdt_core.jobs.store import write_atomically
from ppdt_core.learning.options import Match, Protocol, TrainingOptions, with_changes
from ppdt_core.net.config import PartyConfig
from ppdt_core.net.identity import create_identity, fingerprint_advice
from ppdt_core.net.invitation import Invitation, load_invitation
from ppdt_core.net.trust import fingerprint
from ppdt_core.reports.plan_page import plan_page, sheet_text
from ppdt_core.settings import settings_at, validated
from ppdt_core.tables.reading import PartialTableSettings, TableSettings
from ppdt_core.terminal import command_line, say
from ppdt_core.text import printable
from ppdt_party.cli.plan_views import study_sheet
from ppdt_party.joining.changes import changes
from ppdt_party.joining.draft import Draft
from ppdt_party.joining.first_config import first_config
from ppdt_party.joining.folder import SiteFolder
from ppdt_party.joining.known_keys import changed_keys
from ppdt_party.joining.own_entry import own_entry
from ppdt_party.oversight.study_approval import Standing, StudyApproval
from ppdt_party.runs.readiness import readiness

_NAME_A_TABLE = (
    "Give the file as --table, or --settings that name a database. See docs/reference/tables.md."
)

Folder = Annotated[
    Path, typer.Option("--dir", metavar="DIR", help="The folder for this party's files.")
]


def init(
    name: Annotated[str, typer.Option(metavar="NAME", help="This party's name.")],
    folder: Folder,
) -> None:
    """Make a key, a certificate to send to the analyst, and a commented party.yaml."""
    path = folder / "party.yaml"
    made = create_identity(name, folder)
    if not path.exists():
        path.write_text(first_config(name, date.today()), "utf-8")
    say(f"Send {made.certificate} to the analyst. Keep {made.key} here.")
    say(fingerprint_advice(made.certificate))
    say("When the analyst's invitation comes, run:")
    words = ("ppdt-party", "join", "invitation.yaml", "--dir", folder, "--table", "FILE")
    say(f"  {command_line(*words)}")


@dataclass(frozen=True)
class SiteFlags(ReadingFlags):
    table_file: Annotated[Path | None, table_setting("path", "--table")] = None
    in_place: Annotated[bool, table_setting("in_place", "--in-place")] = False
    holdout_table: Annotated[
        Path | None, setting_option(PartyConfig, "holdout_table", TABLE_PANEL)
    ] = None
    prediction_table: Annotated[
        Path | None, setting_option(PartyConfig, "prediction_table", TABLE_PANEL)
    ] = None
    listen: Annotated[
        str | None, setting_option(PartyConfig, "listen", "Network", metavar="HOST:PORT")
    ] = None

    def settings(self, folder: SiteFolder) -> dict[str, Any]:
        """As party.yaml has them. The table's flags go on top of its settings there."""
        given: dict[str, Any] = {"listen": self.listen}
        for key in ("holdout_table", "prediction_table"):
            given[key] = (path := getattr(self, key)) and folder.as_written(path)
        stated = folder.stated.get("table") or {}
        saved = settings_at(PartialTableSettings, stated, folder.config_file)
        fields = self.on_top_of(saved, self.table_file)
        if fields != dict(PartialTableSettings()):
            table = validated(TableSettings, fields, "The table's flags", fix=_NAME_A_TABLE)
            path = {"path": folder.as_written(table.path)} if table.path else {}
            given["table"] = table.model_dump(mode="json", exclude_defaults=True) | path
        return {key: value for key, value in given.items() if value}


@with_flag_groups
def join(
    invitation_file: Annotated[Path, typer.Argument(metavar="invitation.yaml", show_default=False)],
    directory: Folder,
    flags: SiteFlags,
) -> None:
    """Check your table against an invitation, write party.yaml, and show what to approve.

    By default the daemon will listen on the port of your address in the invitation.
    A later `join` remembers these flags.
    """
    invitation, folder = load_invitation(invitation_file), SiteFolder.open(directory)
    settings = flags.settings(folder)
    if "table" not in settings and folder.own.name != invitation.dealer:
        own_entry(invitation, folder.own)  # An impostor matters more than a missing flag.
        raise ConfigError(
            f"{folder.own.name} needs a table, since the invitation does not make it the dealer.",
            fix=_NAME_A_TABLE,
        )
    with tempfile.TemporaryDirectory() as scratch:
        draft = Draft.of(folder, invitation, settings, Path(scratch))
        config, earlier = draft.config(), folder.earlier_config()
        warnings = _check(draft, config)
        approval = StudyApproval(site := draft.site())
        code, standing = approval.code(), approval.standing()
        sheet = study_sheet(config, site, code)
        text, page = sheet_text(sheet), plan_page([sheet])
        changed = changes(earlier, config) if earlier else []
        changed += changed_keys(folder.known_keys(), (each.trust for each in invitation.contacts))
        copy = draft.write()
    write_atomically(page_file := directory / "sheet.html", page)

    _section("FINGERPRINTS (SHA-256)", _fingerprints(invitation, config.name))
    print(text.rstrip(), end="\n\n")
    if earlier or changed:
        _section("WHAT HAS CHANGED", changed or ["Nothing that the invitation decides."])
    # Above the sheet, these would have scrolled out of sight.
    sys.stdout.flush()
    _warn(warnings)
    kept = f" Your earlier file is kept as {copy}." if copy else ""
    steps = [
        f"Wrote {folder.config_file}, and {page_file} to sign.{kept}",
        *_unusual_rules(config.policy),
        *_later_needs(config),
        _connections(config),
        f"The study {standing}.",
        f"The daemon starts with: {command_line('ppdt-party', 'serve', folder.config_file)}",
        "A daemon that is already running takes the new file by itself.",
    ]
    if standing is not Standing.APPROVED:
        steps += ["", *_how_to_approve(invitation, folder, code)]
    print("\n".join(map(printable, steps)))


def _how_to_approve(invitation: Invitation, folder: SiteFolder, code: str) -> list[str]:
    return [
        "Before you approve, compare the invitation's fingerprint with every other steward",
        "directly, such as by telephone, and never through the analyst. Their own `join` must",
        "have printed this one:",
        f"  {invitation.fingerprint()}",
        f"Confirm only {invitation.miner.name}'s own fingerprint with the analyst. Then approve:",
        command_line("ppdt-party", "approve", folder.config_file, code),
    ]


def _check(draft: Draft, config: PartyConfig) -> list[str]:
    """Raises every problem. If there is none, it gives the warnings."""
    rules = draft.content["policy"]
    for rule in draft.overruled:
        say(f"Kept your policy.{rule}, which is stricter than the study asks: {rules[rule]}")
    found = readiness(config, _stated_options(draft.invitation), draft.tables)
    if found.table:
        print(found.table.overview(config.policy.partition), end="\n\n", flush=True)
    elif config.table is None:
        print("No table: this party is only the dealer.", end="\n\n", flush=True)
    if found.problems:
        _warn(found.warnings)
        say("Nothing was written. Mend what follows, and run `join` again.")
    found.require()
    return found.warnings


def _warn(warnings: Iterable[str]) -> None:
    for warning in warnings:
        say(f"Warning: {warning}")


def _later_needs(config: PartyConfig) -> Iterator[str]:
    """A steward who first hears of these from a refused job has to act once more."""
    if config.table and config.policy.evaluate and not config.holdout_table:
        yield "To let the analyst test a finished model, join with --holdout-table FILE too."
        if config.policy.external_validation:
            yield "A model that this site did not train needs none: it is tested on the table."


def _stated_options(invitation: Invitation) -> TrainingOptions | None:
    """None if the topology leaves the kind of model to each job's flags."""
    training = invitation.training
    if training.boost or training.protocol is Protocol.COMMUTATIVE:
        return with_changes(training, {})
    return None


def _fingerprints(invitation: Invitation, me: str) -> Iterator[str]:
    for contact in invitation.contacts:
        trust, role = contact.trust, "the analyst" if contact is invitation.miner else "a party"
        said = f"{contact.name}, {'this site' if contact.name == me else role}"
        if trust.authorities:
            said += f", which is whoever this authority certifies as {trust.dns_name}"
        yield f"{said}:"
        yield from (f"  {fingerprint(each)}" for each in trust.pinned or trust.authorities)
    yield "The whole invitation, with the study, the roles and all of these:"
    yield f"  {invitation.fingerprint()}"
    yield invitation.roles_in_words()


def _unusual_rules(policy: Policy) -> Iterator[str]:
    """The analyst's training options can ask for these, and a long sheet could hide that."""
    if Protocol.COMMUTATIVE in policy.protocols:
        yield "WARNING: the study uses `commutative`, which can expose each person's outcome."
    if policy.common_ids is Match.OPEN:
        yield "WARNING: the study lets the parties learn which IDs they have in common."


def _connections(config: PartyConfig) -> str:
    dialled = [peer.address for peer in config.peers if peer.address and config.listen]
    targets = [*dialled, *([f"the relay at {config.relay}"] if config.relay else [])]
    port = f"listens on {config.listen}" if config.listen else "opens no port"
    proxy = " Behind an HTTP proxy, start the daemon with https_proxy set." if config.relay else ""
    return f"This site {port}, and dials out to {', '.join(targets)}.{proxy}"


def _section(title: str, lines: Iterable[str]) -> None:
    print(title, *map(printable, lines), sep="\n", end="\n\n")
