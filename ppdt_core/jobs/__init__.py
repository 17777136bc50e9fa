"""What a miner can ask for, what a steward allows, and the folders that keep records."""
