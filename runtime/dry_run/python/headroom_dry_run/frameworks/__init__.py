"""What each framework needs in order to run without GPUs, peers, weights or a network."""
