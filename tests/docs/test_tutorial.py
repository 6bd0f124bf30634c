"""The tutorial's commands work as they are written."""

import re
import shlex

import av
from dvc.repo import Repo

from makers import TINY_NETWORK, write_pictures
from projects import ROOT, edit_params


def tutorial_commands():
    """Return the words of each command in the tutorial's shell blocks."""
    page = (ROOT / "docs/tutorial.md").read_text("utf-8")
    blocks = re.findall(r"```sh\n(.*?)```", page, re.DOTALL)
    return [shlex.split(line) for block in blocks for line in block.splitlines()]


def shrink_project():
    """Cut the new project's work down to a few seconds."""
    edit_params(
        dataset={"resolution": 32, "min_support": 1},
        train={"kimg": 0.016, "batch": 4, "network": TINY_NETWORK, "feature_critic": {"weight": 0}},
        evaluate={"samples": 16, "features": {"size": 28}, "copies": {"samples": 0}, "adherence": {"samples": 0}},
    )


def run_stages(cli, targets):
    """Run the commands of the named DVC stages, or of all, in this process, which has PyTorch loaded already."""
    with Repo() as repo:
        commands = [stage.cmd for stage in repo.index.stages if not targets or stage.name in targets]
    assert commands
    for command in commands:
        _, *arguments = shlex.split(command)
        cli(*arguments)


def test_the_tutorial_leads_from_a_folder_of_pictures_to_a_video(cli, monkeypatch):
    write_pictures("pictures", [f"{kind}/{number:04d}.png" for kind in ("sea", "forest") for number in range(8)])

    for program, *arguments in tutorial_commands():
        if program == "cd":
            monkeypatch.chdir(*arguments)
            shrink_project()
        elif program == "dvc":
            subcommand, *targets = arguments
            assert subcommand == "repro"
            run_stages(cli, targets)
        else:
            assert program == "impasto"
            cli(*arguments)

    with av.open("walk.mp4") as video:
        stream = video.streams.video[0]
        assert (stream.frames, stream.average_rate, stream.width) == (6 * 24, 24, 512)
