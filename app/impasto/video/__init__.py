"""Videos that move smoothly through key pictures, optionally to a sound.

keys = [Key(latent, seconds=2) for latent in model.latents(range(4))]
save_video(keys, "walk.mp4", loop=True)
"""

from impasto.video.rendering import save_video
from impasto.video.sound import Sound
from impasto.video.timeline import Key

__all__ = ["Key", "Sound", "save_video"]
