"""Another machine, from what rocminfo or collect_env printed there. Pure."""
