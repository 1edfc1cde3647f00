from types import SimpleNamespace

import pytest

from planax.launch import doctor, runtime
from planax.launch.cli import main


def test_a_gpu_that_jax_cannot_use_is_reported_first_with_the_fix_unless_it_was_hidden(monkeypatch, capsys):
    unasked = SimpleNamespace(config=SimpleNamespace(values={"jax_platforms": None}), default_backend=lambda: "cpu")
    monkeypatch.setattr(runtime, "jax", unasked)
    monkeypatch.setattr(runtime, "Path", lambda _: SimpleNamespace(glob=lambda _: ["/dev/nvidia0"]))
    monkeypatch.setattr(doctor, "_cache", str)
    monkeypatch.setattr(doctor, "_environment", str)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    with pytest.raises(SystemExit, match="1"):
        main(["doctor"])
    first = capsys.readouterr().out.splitlines()[0]
    assert first.startswith("FAILED  device: This machine has an NVIDIA GPU") and "pip install" in first

    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    main(["doctor"])
    assert capsys.readouterr().out.startswith("ok      device: 1 × cpu")
