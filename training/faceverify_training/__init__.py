"""Training for the face network, the detector and the published VGG family."""

import os

# TensorFlow reads both as it is imported. It leaves oneDNN off on AVX2 processors, at half the speed.
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
