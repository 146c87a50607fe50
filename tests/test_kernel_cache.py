"""Compiled code is kept under the content of the files that it uses, and of no others."""

from pathlib import Path

from es_controller.kernels import jit


def test_only_an_edit_of_a_file_that_a_kernel_imports_moves_its_code(monkeypatch):
    files = {"kernel": "from es_controller.helper import f", "helper": "from es_controller.deep import g", "deep": ""}
    monkeypatch.setattr(jit, "_PACKAGE", Path.cwd())
    monkeypatch.setattr(jit, "_read", jit._read.__wrapped__)

    def folder_with(**changes):
        for name, source in (files | changes).items():
            Path(f"{name}.py").write_text(source)
        return jit.folder_for.__wrapped__("kernel.py")

    assert folder_with() == folder_with(other="x = 1") != folder_with(deep="x = 1")
