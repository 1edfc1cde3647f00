import subprocess
import sys
from pathlib import Path

EXAMPLES = Path(__file__).parents[1] / "examples"


def test_gumbel_muzero_learns_the_shortest_way_through_a_users_corridor():
    printed = subprocess.check_output([sys.executable, EXAMPLES / "own_environment.py"], text=True)
    assert printed == "actions: [1 1 1 1 1]\n"
