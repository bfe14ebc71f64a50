"""The `faceverify` command. Each subcommand parses, calls the library and prints.

The library is imported inside the commands, so that `--help` and a mistyped option answer at once.
"""

import gc
import logging
import os
import sys
import warnings
from collections.abc import Iterator, Sequence
from importlib import import_module
from typing import NoReturn

import click

from faceverify.cli import options
from faceverify.cli.output import FAILED, tell
from faceverify.errors import FaceVerifyError
from faceverify.system.workers import allow_forking

# The modules that hold commands, the most used first.
_FAMILIES = (
    *("verify", "gallery", "liveness", "faces", "groups", "people", "upkeep", "blur", "audit"),
    *("evaluation", "training", "models", "ui", "serve", "demo"),
)


def _commands() -> Iterator[click.Command]:
    """Every command. Modules are imported as they are reached, since all take a tenth of a short command's time."""
    for family in _FAMILIES:
        yield from import_module(f"faceverify.cli.{family}").COMMANDS


class _Root(options.Group):
    def get_command(self, ctx: click.Context, name: str) -> click.Command | None:
        for command in _commands():
            self.add_command(command)
            if command.name == name:
                return command
        return None

    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(str(command.name) for command in _commands())

    def invoke(self, ctx: click.Context) -> int:
        """Run the command. Click would end a closed pipe with exit code 1, which here means "different"."""
        try:
            code = super().invoke(ctx) or 0
            sys.stdout.flush()
        except BrokenPipeError:
            return FAILED
        except (KeyboardInterrupt, EOFError):
            raise click.Abort from None
        return code


@click.group(cls=_Root, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="faceverify", prog_name="faceverify")
def cli() -> None:
    """Verify faces, enrol people and search photo folders, offline.

    Exit codes: 0 done, same person or live, 1 different people or not live, 2 failed, 3 undecided.
    """


def run(arguments: Sequence[str] | None = None) -> int:
    """Run one command line and give its exit code. No failure may pass for a verdict, so all of them give 2.

    With no arguments, Click takes the process's own, and on Windows expands their wildcards.
    """
    try:
        return cli.main(arguments, "faceverify", standalone_mode=False)
    except SystemExit:  # Click's answer to a closed pipe, while it prints help.
        pass
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
    except click.UsageError as error:
        command_path = error.ctx.command_path if error.ctx else "faceverify"
        tell(f"error: {' '.join(error.format_message().split())} See `{command_path} --help`.")
    except click.Abort:
        tell("stopped; what was reported as done is saved")
    except FaceVerifyError as error:
        tell(f"error: {error}")
    except OSError as error:
        tell(f"error: {error.filename or 'output'}: {error.strerror or error}")
    except Exception as error:
        if os.environ.get("FACEVERIFY_TRACEBACK"):
            raise
        detail = " ".join(str(error).split())[:300]
        tell(f"error: unexpected {type(error).__name__}: {detail} (FACEVERIFY_TRACEBACK=1 shows where)")
    return FAILED


def main() -> NoReturn:
    # Work is spread photo by photo, so OpenCV's own threads would only get in the way.
    os.environ.setdefault("OPENCV_FOR_THREADS_NUM", "1")
    allow_forking()
    # OpenBLAS's threads would spin for a tenth of a second after they start, on the cores that have photos to read.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "16")
    gc.set_threshold(200_000)  # Imports make that many objects, and no garbage.
    # The libraries' remarks on a damaged file would come on top of our one line.
    os.environ.setdefault("OPENCV_LOG_LEVEL", "ERROR")
    warnings.simplefilter("ignore")
    logging.getLogger("PIL").setLevel(logging.CRITICAL)
    for stream in (sys.stdout, sys.stderr):
        # On Windows, a pipe would otherwise get a code page that lacks most names.
        stream.reconfigure(encoding="utf-8", errors="backslashreplace")  # type: ignore[union-attr]
    code = run()
    try:
        sys.stdout.flush()
        sys.stderr.flush()
    except OSError:
        code = FAILED
    # Everything is closed by now, and unloading the libraries would add a fifth to a short command's time.
    os._exit(code)
