"""The configs with which Triton and DeepStream serve a model. Each is one more layer of options."""
