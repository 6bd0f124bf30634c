"""Train with a loss of your own, which favours symmetric pictures, and measure the effect with a metric of your own.

Run it in a project that has a dataset, after adding its section to params.yaml:

    scripts:
      symmetry: {symmetry_weight: 2}
"""

import numpy as np

import impasto
from impasto_training.recipes.impasto import ImpastoGan, ImpastoSettings


class SymmetrySettings(ImpastoSettings):
    """The default recipe's settings, and the weight of the new loss."""

    symmetry_weight: float = 1


class SymmetricGan(ImpastoGan):
    """The default recipe, with a generator that pays for any difference between a picture and its mirror image."""

    settings_class = SymmetrySettings

    def generator_terms(self, fake, c, heads, batch):
        """Add one term to the generator's loss. It is plotted as `generator_symmetry`."""
        symmetry = self.settings.symmetry_weight * (fake - fake.flip(3)).abs().mean()
        return super().generator_terms(fake, c, heads, batch) | {"symmetry": symmetry}


def asymmetry(samples):
    """Return the mean difference between a sample and its mirror image, in levels of 255."""
    pixels = samples.pictures(np.arange(min(samples.count, 100))).astype(float)
    return np.abs(pixels - pixels[:, :, ::-1]).mean()


# With several devices, each process imports this file. Only the one that you started may call `train`.
if __name__ == "__main__":
    model = impasto.train(out="models/symmetric", recipe=SymmetricGan, section="symmetry")
    results = impasto.evaluate(model, metrics={"asymmetry": asymmetry})
    print(f"Asymmetry: {results.scores['asymmetry'].value:.1f}")
