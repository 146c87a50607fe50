"""What is installed on which platform, and what happens without Box2D."""

import configparser
import sys

import pytest
from helpers import TESTS
from packaging.requirements import Requirement

from es_controller.commands import doctor
from es_controller.kernels import jit


def requirements(extra, **platform):
    setup = configparser.ConfigParser()
    setup.read(TESTS.parent / "setup.cfg")
    lines = setup["options.extras_require"][extra] if extra else setup["options"]["install_requires"]
    listed = map(Requirement, filter(None, lines.splitlines()))
    return [each for each in listed if not each.marker or each.marker.evaluate(platform)]


@pytest.mark.parametrize(
    ("system", "machine", "python", "has_wheel"),
    [
        ("linux", "x86_64", "3.13", True),
        ("darwin", "arm64", "3.11", True),
        ("linux", "aarch64", "3.13", False),
        ("linux", "x86_64", "3.14", False),
    ],
)
def test_box2d_comes_as_a_wheel_or_else_is_built_on_request(system, machine, python, has_wheel):
    platform = {"sys_platform": system, "platform_machine": machine, "python_version": python}
    assert any("box2d" in each.extras for each in requirements(None, **platform)) == has_wheel
    assert bool(requirements("box2d", **platform)) != has_wheel


@pytest.mark.parametrize(("extra", "name", "later"), [(None, "gymnasium", "1.5.0"), ("mujoco", "mujoco", "4.3.0")])
def test_a_later_release_of_the_physics_is_not_installed(extra, name, later):
    assert any(each.name == name and later not in each.specifier for each in requirements(extra))


def test_without_box2d_its_tasks_and_the_doctor_say_how_to_get_it(es_train, monkeypatch):
    for name in [name for name in sys.modules if name.startswith(("gymnasium.envs.box2d", "Box2D"))]:
        monkeypatch.delitem(sys.modules, name)
    monkeypatch.setitem(sys.modules, "Box2D", None)
    for task in ("car_racing", "bipedal_walker", "lunar_lander"):
        assert 'pip install ".[box2d]"' in es_train(task, 2)
    monkeypatch.setattr(doctor, "_mpi_checks", lambda stop: ())
    checks = {check.name: check for check in doctor.run_checks(None)}
    assert "CarRacing" in checks["box2d"].detail and "swig" in checks["box2d"].fix
    assert checks["simulator"].ok


def test_nodes_with_different_cpus_share_no_compiled_code(monkeypatch, tmp_path):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    ours = jit.cache_folder.__wrapped__()
    monkeypatch.setattr(jit, "get_host_cpu_features", lambda: "+sse2")
    assert jit.cache_folder.__wrapped__() != ours
