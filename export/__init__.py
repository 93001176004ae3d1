"""Writes a model as C, TFLite, ONNX, an Arduino library or a Raspberry Pi bundle."""
