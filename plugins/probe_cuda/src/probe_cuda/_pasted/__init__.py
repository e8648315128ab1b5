"""Another machine, from what nvidia-smi or torch's collect_env printed there. Pure."""
