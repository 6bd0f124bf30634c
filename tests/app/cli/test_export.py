"""The command `export`."""

import numpy as np
import onnxruntime


def test_onnx_runtime_gives_our_images_in_any_batch(cli, model, model_folder):
    z = model.generator.prior.for_seeds(range(5))
    c = model.space.typical(count=5, seed=0)
    expected = model.generator.synthesize(model.generator.map(z, c))

    cli("export", model_folder, "--out", "model.onnx")

    session = onnxruntime.InferenceSession("model.onnx")
    for count in (1, 5):
        (images,) = session.run(["image"], {"z": z[:count].numpy(), "c": c[:count].numpy()})
        np.testing.assert_allclose(images, expected[:count], atol=1e-3)
