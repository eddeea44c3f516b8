"""The options of a run, from flags and settings; baselines; finding the models."""
