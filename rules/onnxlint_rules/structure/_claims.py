"""The claims that the rules on malformed graphs share."""

from onnxlint.api import carried_over, error, trt
from onnxlint_rules._evidence import BUILD_ERROR, PARSE_ERROR, PARSER

#: For a check that was also read in the open-source parser.
IN_PARSER = (PARSE_ERROR, error("parse", "documented", trt(), source=PARSER))
#: For a fault that was only seen on TensorRT-RTX.
AT_PARSE = (PARSE_ERROR, carried_over("parse"))
AT_BUILD = (BUILD_ERROR, carried_over("build"))
