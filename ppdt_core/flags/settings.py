"""A flag that sets a setting takes its help from that setting."""

from typing import Any

import typer

from ppdt_core.settings import Settings


def setting_option(
    owner: type[Settings], setting: str, panel: str, *names: str, metavar: str | None = None
) -> Any:
    field = owner.model_fields[setting]
    default = field.default
    if isinstance(default, tuple):
        default = ",".join(filter(None, default))
    # A default that is None, or that depends on other settings, is explained in the description.
    shown = str(default) if default and isinstance(default, str | int | float) else False
    return typer.Option(
        *names, help=field.description, metavar=metavar, show_default=shown, rich_help_panel=panel
    )
