"""Fine-tuning keeps what the source knew, whatever the new dataset's fields and vocabularies."""

import pytest
import torch

import impasto
from impasto_dataset.fields import Category
from impasto_dataset.schema import Schema
from impasto_training.models.feature_critic import FeatureCritic
from impasto_training.storage.starting.transfer import transfer
from makers import build_dataset, write_csv, write_pictures
from runs import train_tiny


def fine_tune(dataset, source, out, kimg=0, **settings):
    train_tiny(dataset, out, kimg=kimg, start_from=str(source), **settings)
    return impasto.load(out, "cpu")


def w_of(model, conditions):
    return model.latents(3, conditions, psi=1)[0].w


def test_values_that_both_vocabularies_have_keep_their_weights(model_folder):
    write_pictures("images", ["a.png", "b.png"])
    write_csv("m.csv", [["id", "style", "class", "tags"], ["a", "red", "new", "sky"], ["b", "Amber", "new", ""]])
    old = impasto.load(model_folder, "cpu")

    new = fine_tune(build_dataset(metadata="m.csv"), model_folder, "new")

    assert new.schema.field("style").values == ("Amber", "red")
    for conditions in ({}, {"style": "Red", "tags": "sky"}, {"style": "UNKNOWN"}):
        torch.testing.assert_close(w_of(new, conditions), w_of(old, conditions))
    w = w_of(old, {})[None]
    torch.testing.assert_close(new.generator.synthesize(w), old.generator.synthesize(w))

    images = torch.randn(4, 3, 32, 32, generator=torch.Generator().manual_seed(0))

    def logits(model):
        return model.stored.discriminator()(images, model.space.encode({"style": "Red"}).expand(4, -1))

    torch.testing.assert_close(logits(new), logits(old), atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("new_values", [("a", "b"), ("a", "aa", "b", "c")], ids=["same width", "wider"])
def test_the_feature_critics_condition_weights_are_carried_by_name(new_values):
    old_schema = Schema(fields=(Category(name="style", values=("b", "c")),))
    new_schema = Schema(fields=(Category(name="style", values=new_values),))
    old = FeatureCritic(old_schema)
    new = FeatureCritic(new_schema)

    transfer(old.state_dict(), old_schema, new, new_schema)

    def embedding_of_b(critic, schema):
        return critic.embed(torch.from_numpy(schema.join(schema.parts({"style": "b"}, None), 1)))

    torch.testing.assert_close(embedding_of_b(new, new_schema), embedding_of_b(old, old_schema))


def test_fine_tuning_goes_to_and_from_an_unconditional_model(gallery, model_folder):
    plain = fine_tune(gallery, model_folder, "plain", conditions=[])
    torch.testing.assert_close(w_of(plain, {}), w_of(impasto.load(model_folder, "cpu"), {}))

    conditional = fine_tune(gallery, "plain", "again")
    torch.testing.assert_close(w_of(conditional, {"style": "Red"}), w_of(plain, {}))

    trained = fine_tune(gallery, "plain", "again", kimg=0.008)
    assert not torch.equal(w_of(trained, {"style": "Red"}), w_of(trained, {"style": "Blue"}))
