"""The `impasto video` command."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer
from typer import Option

from impasto.cli.arguments import parse_conditions, parse_numbers, parse_size
from impasto.cli.options import Aspect, Condition, Device, ModelFolder, Psi, Upscaler
from impasto.cli.steering.pictures import Pictures, open_arguments
from impasto.truncation import DEFAULT_PSI
from impasto_core.errors import ImpastoError

app = typer.Typer()


@app.command()
def video(
    model: ModelFolder,
    pictures: Pictures,
    out: Annotated[Path, Option(help="The .mp4 or .gif to write.")],
    seconds: Annotated[
        str, Option(help="The time from each picture to the next: one number for all, or one for each, as in 2,1,4.")
    ] = "2",
    easing: Annotated[
        str, Option(help="linear, ease-in, ease-out or ease-in-out: one for all pictures, or one for each.")
    ] = "linear",
    loop: Annotated[bool, Option("--loop", help="Return to the first picture, so that the video repeats.")] = False,
    fps: Annotated[int, Option(help="Frames a second.")] = 24,
    audio: Annotated[Path | None, Option(help="A sound file. The video lasts as long, and moves with it.")] = None,
    follow: Annotated[
        Literal["loudness", "onsets"] | None, Option(help="What in the sound moves the pictures. Default: loudness.")
    ] = None,
    direction: Annotated[
        str | None, Option(help="A saved direction that the sound drives, in place of the speed.")
    ] = None,
    strength: Annotated[float | None, Option(help="How strongly the sound acts; 0 is not at all. Default: 1.")] = None,
    condition: Condition = None,
    aspect: Aspect = None,
    psi: Psi = DEFAULT_PSI,
    size: Annotated[
        str | None, Option(help="The frames' longer side in pixels, or their exact size, as in 1920x1080.")
    ] = None,
    upscaler: Upscaler = None,
    device: Device = None,
) -> None:
    """Make a video that moves smoothly through key pictures, optionally to a sound."""
    if audio is None and any(option is not None for option in (follow, direction, strength)):
        raise ImpastoError("--follow, --direction and --strength say what a sound does. Give the sound with --audio.")
    frame_size = parse_size(size)
    durations = parse_numbers(seconds)
    easings = [name.strip().lower() for name in easing.split(",")]
    opened = open_arguments(model, pictures, parse_conditions(condition, aspect), psi, device)

    from impasto.directions import Direction
    from impasto.video import Key, Sound, save_video

    latents = opened.latents
    durations = _one_for_each_key("--seconds", durations, len(latents), loop)
    easings = _one_for_each_key("--easing", easings, len(latents), loop)
    keys = [Key(*parts) for parts in zip(latents, durations, easings, strict=True)]  # type: ignore[arg-type]

    sound = None
    if audio is not None:
        sound = Sound(
            audio,
            follow=follow or "loudness",
            direction=Direction.load(opened.model, direction) if direction else None,
            strength=1 if strength is None else strength,
        )
    frame_count = save_video(keys, out, fps, loop, frame_size, upscaler, sound)
    print(f"Wrote {out}: {frame_count:,} frames, {frame_count / fps:.1f} seconds.")


def _one_for_each_key(flag: str, values: list[Any], key_count: int, loop: bool) -> list[Any]:
    """Return a value for each key, from one value for all or one for each way from a key to the next."""
    way_count = key_count if loop else key_count - 1
    if len(values) == 1:
        return values * key_count
    if len(values) != way_count:
        raise ImpastoError(
            f"{flag} has {len(values)} values, but the video goes from one picture to the next {way_count} times. "
            "Give one value, or one for each time."
        )
    # Without a loop no way leads on from the last key, so its value is never used.
    return values if loop else [*values, values[-1]]
