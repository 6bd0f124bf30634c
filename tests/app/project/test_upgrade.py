"""`impasto upgrade` gives a dvc.yaml of version 0.1.0 the safeguards of a new one."""

from pathlib import Path

from ruamel.yaml import YAML

from impasto.project.pipeline import OUTPUT_SECTIONS
from projects import ROOT

RELEASED = (Path(__file__).parent / "released.dvc.yaml").read_text()
OWN_STAGE = """
  # My own stage.
  poster:
    cmd: python poster.py
    outs:
      - data/poster.png
"""


def output_options(path):
    options = {}
    for stage in YAML(typ="safe").load(Path(path))["stages"].values():
        for section in OUTPUT_SECTIONS:
            for output in stage.get("do", stage).get(section, []):
                options |= {output: {}} if isinstance(output, str) else output
    return options


def test_each_output_gets_the_safeguards_that_a_new_project_has(cli):
    Path("dvc.yaml").write_text(RELEASED)
    assert "data/crawl" in cli("upgrade")
    new = output_options(ROOT / "dvc.yaml")
    for path, options in output_options("dvc.yaml").items():
        for name in ("persist", "cache", "push"):
            assert options.get(name) == new[path].get(name), path
    assert ".partial-*" in Path(".gitignore").read_text().splitlines()
    assert "up to date" in cli("upgrade")


def test_the_users_own_stages_and_choices_stay(cli):
    Path("dvc.yaml").write_text(RELEASED.replace("- data/crawl", "- data/crawl: {cache: true}") + OWN_STAGE)
    cli("upgrade")
    assert Path("dvc.yaml").read_text().endswith(OWN_STAGE)
    assert output_options("dvc.yaml")["data/crawl"] == {"cache": True, "persist": True}


def test_outside_a_project_it_says_so(cli):
    assert "no valid dvc.yaml" in cli("upgrade", status=2)
