"""Tasks with several agents: PettingZoo's environments, and plants for two players."""
