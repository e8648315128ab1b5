"""Another machine's CPU, from pasted lscpu, cpuinfo or collect_env. Pure."""
