"""Score --inputs and the conversion to FP16 on pretrained models."""
