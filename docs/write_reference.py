"""Writes docs/commands.md and docs/python.md from the source. `make reference` runs it."""

import ast
import copy
import importlib
import inspect
import subprocess
import sys
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import typer
import typer.main

from impasto.cli.main import app

DOCS = Path(__file__).parent
NOTICE = "`make reference` writes this page from the source, so change the source and not the page."

# The names that users may rely on, by the module from which they import them.
PUBLIC_NAMES = {
    "impasto": ["load", "build", "train", "evaluate", "ImpastoError"],
    "impasto.model": ["Model"],
    "impasto.latents": ["Latent"],
    "impasto.edit": ["interpolate", "four_point", "blend", "mix", "vicinity", "transfer", "shift", "truncate"],
    "impasto.directions": ["Direction", "saved_directions", "rename_direction", "delete_direction"],
    "impasto.sliders": ["layer_groups", "principal_directions"],
    "impasto.boards": ["Board", "save_pictures", "open_pictures", "regenerate"],
    "impasto.video": ["save_video", "Key", "Sound"],
    "impasto.inversion": ["invert"],
    "impasto.tuning": ["tune", "Tuned"],
    "impasto_dataset": ["Dataset"],
    "impasto_training.recipes.impasto": ["ImpastoGan", "ImpastoSettings"],
    "impasto_training.recipes.stylegan": ["StyleGanAda", "StyleGanSettings", "HeadLogits"],
    "impasto_training.engine.recipe": ["Phase"],
    "impasto_training.engine.batches": ["Batch"],
    "impasto_training.watch.observer": ["Observer"],
    "impasto_evaluation.metrics.suite": ["Samples"],
    "impasto_evaluation.reports.results": ["Results"],
}


def commands_page() -> str:
    """Return the Markdown that lists every command with its arguments and options."""
    commands = dict(_leaf_commands("impasto", typer.main.get_command(app)))
    blocks = ["# Commands", f"{NOTICE}\nA flag overrides the same setting in `params.yaml`."]

    index = [(f"[`{name}`](#{name.replace(' ', '-')})", command.help) for name, command in commands.items()]
    blocks.append(_table("Command", index))

    for name, command in commands.items():
        context = typer.Context(command, info_name=name)
        usage = " ".join([name, *command.collect_usage_pieces(context)])
        blocks += [f"## {name}", command.help, f"```text\n{usage}\n```"]
        records = [parameter.get_help_record(context) for parameter in command.params]
        rows = [(f"`{spelling}`", meaning) for spelling, meaning in filter(None, records)]
        if rows:
            blocks.append(_table("Argument or option", rows))
    return "\n\n".join(blocks) + "\n"


def _leaf_commands(name: str, command: Any) -> Iterator[tuple[str, Any]]:
    """Yield the full name and the object of each command that is not a group of others."""
    subcommands = getattr(command, "commands", None)
    if subcommands is None:
        yield name, command
        return
    for subname, subcommand in subcommands.items():
        yield from _leaf_commands(f"{name} {subname}", subcommand)


def _table(heading: str, rows: list[tuple[str, str]]) -> str:
    lines = [f"| {heading} | Meaning |", "|---|---|"]
    for row in rows:
        cells = [" ".join(cell.split()).replace("|", "\\|") for cell in row]
        lines.append(f"| {' | '.join(cells)} |")
    return "\n".join(lines)


def python_page() -> str:
    """Return the Markdown that lists every public function and class with its signature and docstring."""
    blocks = ["# Python API", f"{NOTICE}\nNames that it does not list may change between releases."]
    blocks.append("\n".join(f"- [`{module}`](#{module.replace('.', '')})" for module in PUBLIC_NAMES))
    for module_name, names in PUBLIC_NAMES.items():
        module = importlib.import_module(module_name)
        blocks += [f"## {module_name}", inspect.getdoc(module) or ""]
        for name in names:
            # The syntax tree shows annotations and defaults as they were written, with their aliases.
            source = textwrap.dedent(inspect.getsource(getattr(module, name)))
            blocks += _describe(ast.parse(source).body[0], heading="###")
    return _format_code_blocks("\n\n".join(blocks) + "\n")


def _describe(definition: ast.stmt, heading: str, prefix: str = "") -> list[str]:
    """Return the Markdown blocks of a function, or of a class and its public methods."""
    assert isinstance(definition, ast.FunctionDef | ast.ClassDef)
    name = prefix + definition.name
    signature = ast.unparse(_outline(definition))
    blocks = [f"{heading} `{name}`", f"```python\n{signature}\n```", ast.get_docstring(definition) or ""]
    if isinstance(definition, ast.ClassDef):
        for member in definition.body:
            if isinstance(member, ast.FunctionDef) and not member.name.startswith("_"):
                blocks += _describe(member, f"{heading}#", prefix=f"{name}.")
    return blocks


def _outline(definition: ast.FunctionDef | ast.ClassDef) -> ast.stmt:
    """Return a copy of a function without its body, or of a class with only its fields and its constructor."""
    outline = copy.copy(definition)
    outline.body = []
    if isinstance(definition, ast.ClassDef):
        for member in definition.body:
            if isinstance(member, ast.AnnAssign):
                outline.body.append(member)
            elif isinstance(member, ast.FunctionDef) and member.name == "__init__":
                outline.body.append(_outline(member))
    if not outline.body:
        outline.body.append(ast.Expr(ast.Constant(...)))
    return outline


def _format_code_blocks(markdown: str) -> str:
    """Let Ruff lay out the signatures, as `make lint` expects of every page."""
    command = [sys.executable, "-m", "ruff", "format", "--stdin-filename", str(DOCS / "python.md")]
    return subprocess.check_output(command, input=markdown, encoding="utf-8", cwd=DOCS)


PAGES = {"commands.md": commands_page, "python.md": python_page}

if __name__ == "__main__":
    for file_name, make_page in PAGES.items():
        (DOCS / file_name).write_text(make_page(), "utf-8")
