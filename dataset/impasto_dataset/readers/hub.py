"""Collections on the Hugging Face Hub, which are named `hf://datasets/OWNER/NAME[@REVISION][/FOLDER]`."""

import glob
import re
from dataclasses import dataclass, replace
from pathlib import Path

from impasto_core.errors import ImpastoError
from impasto_core.pretrained import first_line

# A Path keeps only one of the two slashes.
ADDRESS = re.compile(r"hf:/+datasets/(?P<repository>[\w.-]+/[\w.-]+)(@(?P<revision>[^/]+))?(/(?P<part>.+))?")


@dataclass(frozen=True)
class HubAddress:
    """A dataset repository, or the folder or file `part` of it."""

    repository: str
    revision: str | None
    part: str | None

    def __str__(self) -> str:
        revision = f"@{self.revision}" if self.revision else ""
        part = f"/{self.part}" if self.part else ""
        return f"hf://datasets/{self.repository}{revision}{part}"

    def download(self) -> Path:
        """Fetch the files into huggingface_hub's cache, unless they are there, and return where they lie."""
        return self._snapshot() / (self.part or "")

    def pinned(self) -> "HubAddress":
        """Return this address with the commit that it stands for now, so that it always gives the same files."""
        return replace(self, revision=self._snapshot().name)

    def _snapshot(self) -> Path:
        from huggingface_hub import snapshot_download

        patterns = None
        if self.part:
            patterns = [glob.escape(self.part), f"{glob.escape(self.part)}/*", "dataset_infos.json"]
        try:
            return Path(
                snapshot_download(self.repository, repo_type="dataset", revision=self.revision, allow_patterns=patterns)
            )
        except (OSError, ValueError) as error:
            raise ImpastoError(
                f"{self} could not be had from Hugging Face: {first_line(error)}. Check the name and the network, "
                "and run `hf auth login` if the dataset is private or gated."
            ) from None


def hub_address(images: Path) -> HubAddress | None:
    """Return the address that the setting `images` holds, or None if it is a local path."""
    text = images.as_posix()
    if not text.startswith("hf:"):
        return None
    found = ADDRESS.fullmatch(text)
    if not found or ".." in images.parts:
        raise ImpastoError(f"{text} is no dataset on Hugging Face. Write hf://datasets/OWNER/NAME.")
    return HubAddress(**found.groupdict())
