import pytest
from helpers import TWO, Command, history, outcome, repeat


@pytest.mark.parametrize(
    "plant", [repeat("Pendulum --randomize stiffness=5:9"), repeat("Arm --randomize body_mass=0.5:2"), "Tank"]
)
def test_each_kind_gives_the_same_bytes_on_two_workers_and_across_a_kill(plant, es_train):
    if plant == "Tank":
        pytest.importorskip("fmus").build_fmu("Tank.fmu", 2)
    line = f"physics_envs:{plant} --test-episodes 0"
    command = Command(f"es-train {line} {TWO} --max-generations 1000000 --out parts")
    command.wait_for_generation("parts")
    command.kill_everything()
    budget = f"--max-generations {len(history('parts')) + 5}"
    es_train(f"--out parts --resume {budget}")
    es_train(f"{line} {budget} --out whole")
    assert outcome("parts") == outcome("whole")
