"""What a decider holds: its rows, its posterior, and the kernels that read and update it."""
