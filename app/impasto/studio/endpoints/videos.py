"""The endpoints for the timeline: its sound, and the videos that are made from it, in `MODEL.videos/`."""

import hashlib
from pathlib import Path

from impasto.studio import messages
from impasto.studio.pictures.store import find_direction
from impasto.studio.workers import Progress
from impasto.studio.workspace import Json, Workspace
from impasto.video import Key, Sound, save_video
from impasto.video.sound import read_sound
from impasto_core.errors import ImpastoError
from impasto_core.files import digest, staged

FRAMES_PER_REPORT = 12


def store_sound(workspace: Workspace, upload: messages.Upload) -> Json:
    """Keep a sound file beside the model, and return the id by which a timeline names it."""
    with upload.as_file() as path:
        try:
            next(read_sound(Sound(path)))
        except (ImpastoError, StopIteration):
            raise ImpastoError(f"{upload.name} is not a sound. Give an MP3, WAV, FLAC, Ogg or M4A file.") from None
    sound_id = hashlib.sha256(upload.data).hexdigest()[:16]
    with staged(_sound_path(workspace, sound_id)) as partial:
        partial.write_bytes(upload.data)
    return {"id": sound_id}


def find(workspace: Workspace, request: messages.Video) -> Json:
    """Return the name of the video that has been made from exactly this timeline, or None if there is none yet."""
    path = _video_path(workspace, request)
    return {"name": path.name if path.exists() else None}


def make(workspace: Workspace, request: messages.Video, progress: Progress) -> None:
    """Write the video of a timeline, and report how many of its frames are done."""

    def watch(done: int, total: int) -> None:
        progress.give_way()
        if done % FRAMES_PER_REPORT == 1:
            progress.send({"done": done, "total": total})

    save_video(
        [Key(workspace.replay.latent(key.picture), key.seconds, key.easing) for key in request.keys],
        _video_path(workspace, request),
        fps=request.fps,
        loop=request.loop,
        size=request.size,
        upscaler=workspace.upscaler_for(request.size),
        sound=_sound(workspace, request.sound) if request.sound else None,
        watch=watch,
    )


def file(workspace: Workspace, name: str) -> Path:
    """Return the file of a video."""
    return workspace.model.beside("videos") / name


def _video_path(workspace: Workspace, request: messages.Video) -> Path:
    name = digest(workspace.fingerprint, request.model_dump(), workspace.upscaler_for(request.size))
    return file(workspace, f"{name}.mp4")


def _sound_path(workspace: Workspace, sound_id: str) -> Path:
    return workspace.model.beside("studio") / f"{sound_id}.sound"


def _sound(workspace: Workspace, asked: messages.Sound) -> Sound:
    direction = find_direction(workspace.model, asked.direction).direction if asked.direction else None
    return Sound(_sound_path(workspace, asked.id), asked.follow, direction, asked.strength)
