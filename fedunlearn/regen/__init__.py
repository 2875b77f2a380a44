"""The mathematics of ReGEnUnlearn. `docs/regen.md` maps each equation to a function."""
