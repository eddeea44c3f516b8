"""What the oldest dependencies that we allow get wrong, so that they can't judge a fix."""

from importlib.metadata import version


def _release(package):
    return tuple(map(int, version(package).split(".")[:2]))


#: Grouped queries, or fully masked rows.
HAS_ATTENTION_BUGS = _release("onnx") < (1, 23)
#: Its own LayerNormalization loses the variance of a near-flat input.
HAS_VARIANCE_BUG = _release("onnxruntime") <= (1, 20)
