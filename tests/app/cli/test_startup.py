"""The quick import of the model's code leaves the garbage collector working."""

import gc
import sys

from impasto.cli import startup


def test_imported_objects_are_set_aside_and_the_collector_runs_again(monkeypatch, tmp_path):
    (tmp_path / "heavy.py").write_text("import gc\ncollector_was_on = gc.isenabled()")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(startup, "MODEL_MODULE", "heavy")
    try:
        startup.import_model_code()
        assert not sys.modules.pop("heavy").collector_was_on
        assert gc.isenabled()
        assert gc.get_freeze_count() > 0
    finally:
        gc.unfreeze()
