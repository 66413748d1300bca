"""`python -m uod_plugin.deploy.runner SOURCE --model EXPORT`: the runner on this computer."""

from .command import run

run(None)
