"""The command: `ratinglab NAME --key value`."""

import atexit
import gc
import logging
import signal
import sys
import time
import warnings
from collections.abc import Sequence
from typing import Any, NoReturn

import click

from ratinglab.commands.entry_points import SUMMARIES, TOOLS, call, key_classes
from ratinglab.errors import RatinglabError, RatinglabWarning
from ratinglab.models import MODELS

# New objects between two collections. The first comes once all that a run imports has loaded.
_OBJECTS_AT_FIRST, _OBJECTS_LATER = 1_000_000, 200_000


class _EntryPoints(click.Group):
    """Builds a command only when it is asked for, since that imports its model."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(SUMMARIES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command:
        from ratinglab.settings.keys import unknown

        if cmd_name not in SUMMARIES:
            raise RatinglabError(unknown("command", cmd_name, list(SUMMARIES)))
        options: list[click.Parameter] = []
        for kind in key_classes(cmd_name):
            for name, default in kind.defaults().items():
                usual = "required" if default is None else f"default: {default}"
                help = f"{kind.help(name)} [{usual}]"
                options.append(click.Option([f"--{name}"], metavar="VALUE", help=help))

        def run(**values: str | None) -> None:
            click.echo(call(cmd_name, {k: v for k, v in values.items() if v is not None}))

        return click.Command(cmd_name, params=options, callback=run, help=SUMMARIES[cmd_name])

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, names in (("Models", MODELS), ("Other commands", TOOLS)):
            with formatter.section(title):
                formatter.write_dl([(name, SUMMARIES[name]) for name in names])


_GROUP = _EntryPoints(
    "ratinglab",
    help="Predict ratings or recommend items, and record each run in MLflow. "
    "`ratinglab NAME --help` lists the keys.",
    context_settings={
        "help_option_names": ["-h", "--help"],
        "token_normalize_func": lambda token: token.replace("-", "_"),
        "max_content_width": 100,
    },
)


def main(arguments: Sequence[str] | None = None) -> None:
    """Run the command. Whatever is the user's to fix ends in one line, without a traceback."""
    arguments = (sys.argv[1:] if arguments is None else arguments) or ["--help"]
    _set_up_process()
    try:
        _GROUP.main(arguments, "ratinglab", standalone_mode=False)
    except click.ClickException as error:
        _fail(error.format_message(), 2)
    except click.Abort:
        _fail("interrupted; finished trials are kept for resume=RUN_ID", 130)
    except (RatinglabError, OSError) as error:
        if partial := getattr(error, "comparison", None):
            click.echo(partial)
        _fail(str(error), 1)
    except MemoryError:
        _fail("out of memory: use less data, or a smaller model", 1)


def _fail(message: str, status: int) -> NoReturn:
    click.echo(f"error: {message}", err=True)
    sys.exit(status)


def _set_up_process() -> None:
    logger = logging.getLogger("ratinglab")
    logger.handlers, logger.propagate = [logging.StreamHandler()], False
    logger.setLevel(logging.INFO)
    usual = warnings.formatwarning

    def brief(message: Any, category: type[Warning], *where: Any, **more: Any) -> str:
        own = issubclass(category, RatinglabWarning)
        return f"warning: {message}\n" if own else usual(message, category, *where, **more)

    warnings.formatwarning = brief
    _spare_the_collector()

    last = -float("inf")

    def interrupt(*_: Any) -> None:
        # On Ctrl-C, `mlflow run` adds a signal of its own, which must not break the cleaning up.
        nonlocal last
        if time.monotonic() - last > 3:
            last = time.monotonic()
            raise KeyboardInterrupt

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, interrupt)


def _spare_the_collector() -> None:
    """The libraries make a million objects as they load, and searching those takes a second."""

    def after_loading(phase: str, _: object) -> None:
        if phase == "stop":
            gc.set_threshold(_OBJECTS_LATER, 20, 100)

    gc.set_threshold(_OBJECTS_AT_FIRST)
    gc.callbacks.append(after_loading)
    atexit.register(gc.freeze)  # or Python searches them again, several times, as it ends
