"""What kernels need, and whether devices have it. Only `--verify` asks a driver."""
