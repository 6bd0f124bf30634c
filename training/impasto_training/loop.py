"""One step of any recipe."""

from impasto_training.batches import Batch
from impasto_training.recipe import Numbers, Recipe

GRADIENT_LIMIT = 1e5


def run_step(recipe: Recipe, batch: Batch, step: int) -> Numbers:
    """Run the phases that are due at `step`, and return the numbers that they report."""
    numbers: Numbers = {}
    for phase in recipe.phases:
        if step % phase.interval:
            continue
        for name, other in recipe.optimizers.items():
            for parameter in other.param_groups[0]["params"]:
                parameter.requires_grad = name == phase.network
        optimizer = recipe.optimizers[phase.network]
        for _ in range(phase.repeats):
            loss, reported = phase.loss(batch)
            (loss * phase.interval).backward()
            for parameter in optimizer.param_groups[0]["params"]:
                if parameter.grad is not None:
                    parameter.grad.nan_to_num_(0, GRADIENT_LIMIT, -GRADIENT_LIMIT)
            optimizer.step()
            optimizer.zero_grad()
            numbers |= {name: value.detach() for name, value in reported.items()}
    return numbers | recipe.after_step(step, numbers)
