"""gpushade profile"""

from __future__ import annotations

import click

from shaderc_tool import api
from shaderc_tool.cli import flags
from shaderc_tool.devices.capabilities import Capabilities
from shaderc_tool.documents import to_text
from shaderc_tool.targets.registry import TARGETS


def _capabilities(has: Capabilities) -> dict[str, str]:
    shapes = (f"{s.m}×{s.n}×{s.k} of {s.a} and {s.b} into {s.result}" for s in has.matrix_shapes)
    return {
        "features": ", ".join(sorted(has.features)),
        "subgroup operations": ", ".join(sorted(has.subgroup_operations)),
        "subgroup size": " to ".join(map(str, sorted(set(has.subgroup_sizes)))),
        "fast dot products": ", ".join(sorted(has.fast_dot_products)),
        "cooperative matrices": ", ".join(shapes),
    }


@click.command("profile")
@click.argument("device", required=False)
@click.option("--device", "option", help="The same as DEVICE.")
@click.option("--target", type=click.Choice(list(TARGETS)), help="Whose limits to show.")
@flags.json_option
def command(device: str | None, option: str | None, target: str | None, as_json: bool) -> None:
    """Show what is known of a device: live (the default, auto), named, or saved."""
    profile = api.profile(device or option or "auto", target)
    for warning in profile.warnings():
        click.echo(str(warning), err=True)
    if as_json:
        click.echo(to_text(profile.to_json()), nl=False)
        return
    facts = {"renderer": profile.renderer, **profile.identity._asdict(), "version": profile.version}
    facts["targets"] = ", ".join(profile.targets)
    facts["extensions"] = len(profile.extensions)
    facts |= _capabilities(profile.capabilities)
    lines = [f"{name}: {value}" for name, value in facts.items() if value]
    for source in dict.fromkeys(limit.source for limit in profile.limits.values()):
        lines.append(f"limits from {source}:")
        lines += [
            f"  {k:<26}{v.value:>11}" for k, v in profile.limits.items() if v.source == source
        ]
    lines += [
        f"quirk {name} = {value}: {reason}" for name, (value, reason) in profile.quirks.items()
    ]
    click.echo("\n".join(lines))
