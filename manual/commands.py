"""The lists of docs/reference/commands.md."""

from collections import defaultdict
from collections.abc import Iterator

from manual.flags import Command, Flag, all_commands
from manual.settings import setting_texts
from ppdt_core.errors import ConfigError, PartyLostError, RefusedError

_STATUSES = {
    0: "The command succeeded.",
    ConfigError.exit_status: "The usage, the configuration or the data is wrong.",
    RefusedError.exit_status: "A party refused, or its steward has yet to approve.",
    PartyLostError.exit_status: "A party was lost or cannot be reached.",
}
# In a command's usage, one word stands for all the flags under these headings of --help.
_GROUPS = {"Table": "TABLE-FLAGS", "Training": "TRAINING-FLAGS", "Boosting": "TRAINING-FLAGS"}

# The commands that take a flag, by the flag's name and text.
Takers = dict[tuple[str, str], list[Command]]


def lists() -> dict[str, str]:
    takers: Takers = defaultdict(list)
    first_seen: dict[tuple[str, str], Flag] = {}
    for command in all_commands():
        for flag in command.flags:
            if flag.text not in setting_texts():
                takers[flag.name, flag.text].append(command)
                first_seen.setdefault((flag.name, flag.text), flag)
    shared = [first_seen[key] for key in sorted(takers) if len(takers[key]) > 1]
    return {
        "miner": "\n".join(_commands("ppdt-miner", takers)),
        "party": "\n".join(_commands("ppdt-party", takers)),
        "shared": "\n".join(_shared(flag, takers) for flag in shared if not flag.panel),
        "table": "\n".join(_entry(flag, f"`{flag.usage}`") for flag in shared if flag.panel),
        "statuses": "\n".join(f"- `{status}`: {text}" for status, text in _STATUSES.items()),
    }


def _commands(program: str, takers: Takers) -> Iterator[str]:
    for command in (each for each in all_commands() if each.program == program):
        own = [flag for flag in command.flags if takers[flag.name, flag.text] == [command]]
        words = [_in_usage(flag) for flag in command.flags if flag.is_required or flag not in own]
        usage = " ".join([command.name, *command.arguments, *dict.fromkeys(words)])
        yield f"- `{usage}`<br>{command.text}"
        yield from (f"  {_entry(flag, f'`{flag.usage}`')}" for flag in own)


def _in_usage(flag: Flag) -> str:
    if flag.is_required:
        return flag.usage
    # The choices of --format differ from command to command.
    return f"[{_GROUPS.get(flag.panel) or (flag.usage if flag.name == '--format' else flag.name)}]"


def _shared(flag: Flag, takers: Takers) -> str:
    """A name that has another meaning elsewhere says where it has this one."""
    mine = takers[flag.name, flag.text]
    others = [
        command
        for (name, text), commands in takers.items()
        if name == flag.name and text != flag.text and len(commands) > 1
        for command in commands
    ]
    heading = f"`{flag.name if flag.name == '--format' else flag.usage}`"
    if others:
        programs = {each.program for each in mine}
        is_by_program = programs.isdisjoint(each.program for each in others)
        places = dict.fromkeys(each.program if is_by_program else each.name for each in mine)
        heading += " in " + ", ".join(f"`{place}`" for place in places)
    return _entry(flag, heading)


def _entry(flag: Flag, heading: str) -> str:
    default = f" (`{flag.default}`)" if flag.default else ""
    return f"- {heading}{default}: {flag.text}"
