"""Keras networks as ONNX files."""
