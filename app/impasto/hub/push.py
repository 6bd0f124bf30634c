"""Uploading a model with its model card."""

import tempfile
from pathlib import Path

from huggingface_hub import CommitOperationAdd, CommitOperationDelete, HfApi
from huggingface_hub.errors import HTTPError

from impasto.hub.model_card import README, SAMPLES, Terms, find_results, write_model_card
from impasto.model import Model
from impasto_core.errors import ImpastoError
from impasto_core.pretrained import first_line
from impasto_training.storage.locating import REPOSITORY, locate_model
from impasto_training.storage.model_files import MODEL, read_card
from impasto_training.storage.sharing import copy_for_sharing

# The Hub puts this file into every new repository.
GIT_ATTRIBUTES = ".gitattributes"


def push(
    model: Path,
    repository: str,
    terms: Terms,
    *,
    public: bool = False,
    with_discriminator: bool = False,
    device: str | None = None,
) -> str:
    """Upload a model to the repository `owner/name` in one commit, and return the repository's address.

    A new repository is private unless `public` is set. Without `public`, nothing is uploaded to a public one.
    """
    if not REPOSITORY.fullmatch(repository):
        raise ImpastoError(f"'{repository}' cannot name a repository. Give OWNER/NAME, as in alice/paintings.")
    folder = locate_model(model)
    card = read_card(folder)
    if public and not terms.of_data and not card.synthetic:
        raise ImpastoError("A public model must say on what terms its training data may be used. Give --terms.")

    with tempfile.TemporaryDirectory() as scratch:
        upload = Path(scratch)
        copy_for_sharing(folder, upload, with_discriminator)
        write_model_card(Model(upload, device), repository, find_results(card.fingerprint), terms, upload)
        try:
            return _upload(upload, repository, public, message=f"Upload the model {read_card(upload).fingerprint}")
        except (OSError, HTTPError) as error:
            raise ImpastoError(
                f"The upload to {repository} failed: {first_line(error)}. "
                "Check the network, and log in with `hf auth login` or set HF_TOKEN to a token that may write."
            ) from None


def _upload(folder: Path, repository: str, public: bool, message: str) -> str:
    api = HfApi()
    address = api.create_repo(repository, private=not public, exist_ok=True)

    # A repository that was there already keeps its visibility and its files, so both are checked.
    info = api.model_info(repository)
    existing = {file.rfilename for file in info.siblings or ()}
    if not info.private and not public:
        raise ImpastoError(f"{repository} exists and is public. Give --public to upload to it, or choose another name.")
    if info.private and public:
        raise ImpastoError(f"{repository} exists and is private. Make it public on the Hub, or leave out --public.")
    new = {path.name for path in folder.iterdir()}
    in_the_way = sorted(existing & new - {GIT_ATTRIBUTES})
    if in_the_way and not {MODEL.header, README, SAMPLES} <= existing:
        raise ImpastoError(f"{repository} has a {in_the_way[0]} that Impasto did not upload. Choose another name.")

    additions = [CommitOperationAdd(name, folder / name) for name in sorted(new)]
    # The discriminator of an earlier upload would not fit this generator.
    deletions = [CommitOperationDelete(name) for name in MODEL.entries if name in existing - new]
    api.create_commit(repository, [*additions, *deletions], commit_message=message, parent_commit=info.sha)
    return str(address)
