"""Another machine, from what vulkaninfo printed there. Pure."""
