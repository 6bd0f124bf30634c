"""Fitting a preset's settings to the user's own collection, for `impasto init`."""

import logging
from typing import TYPE_CHECKING, get_args

from ruamel.yaml import CommentedMap

from impasto.project.params import Preset
from impasto_core.errors import ImpastoError
from impasto_dataset.settings import DatasetSettings, Resolution

if TYPE_CHECKING:
    from impasto_dataset.build.survey import Survey

log = logging.getLogger("impasto")

SUPPORTS = (100, 50, 20, 10, 5, 2, 1)
# A threshold suits a category if it leaves this share of the labelled pictures their value.
KEPT_SHARE = 0.98
# The largest resolution at which a first run shows something within hours, by the kind of device.
LARGEST_RESOLUTIONS = {"cpu": 64, "mps": 128, "cuda": 256}
DEVICE_NAMES = {"cpu": "a CPU", "mps": "Apple's GPU", "cuda": "one GPU"}
# Pictures may be scaled up by this much, so that those of 250 px get 256.
MAX_ENLARGEMENT = 1.1


def tailor(values: CommentedMap, preset: Preset, collection: DatasetSettings | None, clusters: int | None) -> None:
    """Change the preset's params.yaml, which `values` holds with its comments, to suit what `init` was given.

    `collection` names the user's own pictures and tables, if there are any, as seen from the working directory.
    """
    if clusters:
        values.setdefault("cluster", {})["clusters"] = clusters
    if collection and collection.key:
        values["dataset"]["key"] = collection.key
    if collection is None or preset not in ("folder", "paper"):
        return

    from impasto_dataset.build.survey import survey_collection

    try:
        survey = survey_collection(collection)
    except ImpastoError as error:
        log.warning(f"The settings could not be fitted to your collection, and the build will stop here too: {error}")
        return
    if preset == "paper":
        _drop_models_without_their_fields(values["models"], survey)
        return

    dataset = values["dataset"]
    _set_fields(dataset, survey)
    min_support = suitable_min_support(survey.pictures, survey.value_counts())
    _set(dataset, "min_support", min_support, f"a rarer value becomes UNKNOWN; chosen for {survey.pictures:,} pictures")
    if survey.side:
        _set(dataset, "resolution", *suitable_resolution(survey.side))
    log.info(
        f"Found {survey.pictures:,} pictures, labelled by {', '.join(survey.fields) or 'nothing'}. "
        f"Chose a resolution of {dataset['resolution']} px and a min_support of {min_support}."
    )


def suitable_min_support(pictures: int, value_counts: list[list[int]]) -> int:
    """Return the highest threshold that leaves nearly all pictures their values.

    `value_counts` has, for each category, the number of pictures with each of its values. A category with a long tail,
    such as the painter, would drive the threshold down to 1, where a model can only learn pictures by heart. So it
    stops at a floor that grows with the collection, unless that would leave no category half of its pictures.
    """
    if not value_counts:
        # Labels may be added later.
        return next((support for support in SUPPORTS if support <= pictures / 20), 1)

    def kept_shares(support: int) -> list[float]:
        return [sum(count for count in counts if count >= support) / sum(counts) for counts in value_counts]

    floor = max(5, pictures / 250) if pictures >= 100 else 1
    for support in SUPPORTS:
        shares = kept_shares(support)
        if min(shares) >= KEPT_SHARE or (support <= floor and max(shares) >= 0.5):
            return support
    return 1


def suitable_resolution(side: int) -> tuple[int, str]:
    """Return the resolution for pictures whose shorter side is typically `side`, and a comment that says why."""
    resolutions = get_args(Resolution)
    sharpest = max((size for size in resolutions if size <= side * MAX_ENLARGEMENT), default=min(resolutions))
    comment = f"your pictures are about {side:,} px on their shorter side"
    # Asking for the device loads PyTorch, which small pictures can do without.
    if sharpest <= min(LARGEST_RESOLUTIONS.values()):
        return sharpest, comment

    from impasto_training.hardware import choose_device

    device = choose_device().type
    if sharpest <= LARGEST_RESOLUTIONS[device]:
        return sharpest, comment
    return LARGEST_RESOLUTIONS[device], f"it suits {DEVICE_NAMES[device]}; {comment}, enough for {sharpest}"


def _set_fields(dataset: CommentedMap, survey: "Survey") -> None:
    """List the fields if the build would not find them by itself, and say which columns were left out and why."""
    if survey.needs_declaration:
        fields = CommentedMap()
        for name, verdict in survey.fields.items():
            _set(fields, name, verdict.kind, verdict.reason)
        _set(dataset, "fields", fields, "what a model can be steered by; docs/dataset.md has the kinds")
    if survey.left_out:
        lines = [
            _one_line(f"'{heading}' is left out, because {reason}.") for heading, reason in survey.left_out.items()
        ]
        dataset.yaml_set_comment_before_after_key("fields", before="\n".join(lines), indent=2)


def _drop_models_without_their_fields(models: CommentedMap, survey: "Survey") -> None:
    for name, model in list(models.items()):
        missing = [field for field in model["conditions"] if field not in survey.fields]
        if missing and len(models) > 1:
            del models[name]
            log.warning(f"{name} is left out, because your tables give no {' and no '.join(missing)}.")


def _set(section: CommentedMap, key: str, value: object, comment: str) -> None:
    """Set a key, and replace the comment at the end of its line."""
    section[key] = value
    section.yaml_add_eol_comment(_one_line(comment), key, column=0)


def _one_line(comment: str) -> str:
    """Keep a user's heading or cell from ending a comment, and so from becoming YAML."""
    return "".join(character if character.isprintable() else " " for character in comment)
